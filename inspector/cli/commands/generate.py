"""`lm-inspector generate`."""

from typing import Annotated

from rich.text import Text
from typer import Option

from inspector.cli import common
from inspector.models.decoding import Decoding
from inspector.text.subjects import tidy
lazy from inspector.engine.requests.prompting import GenerateRequest


def generate(
    prompt: common.PromptText,
    max_tokens: Annotated[int, Option(help="The most tokens to add.")] = Decoding.max_tokens,
    sample: Annotated[bool, Option("--sample", help="Sample instead of taking the likeliest token.")] = False,
    temperature: Annotated[float, Option(help="With --sample.")] = Decoding.temperature,
    top_k: Annotated[int, Option(help="With --sample; 0 for all tokens.")] = Decoding.top_k,
    seed: Annotated[int, Option(help="With --sample.")] = Decoding.seed,
    subject: Annotated[str | None, Option(help="Tokenize as trace and edit do for this subject.")] = None,
    model: common.Model = None,
    device: common.Device = None,
    edits: common.Edits = None,
    as_json: common.AsJson = False,
) -> None:
    """Continue a prompt."""
    decoding = Decoding(max_tokens, sample, temperature, top_k, seed)
    request = GenerateRequest(prompt=tidy(prompt), subject=subject, decoding=decoding)
    with common.opened(model, device, edits) as lm:
        response, seconds = common.timed(lambda: lm.respond(request))
    if as_json:
        common.print_json(lm, seconds, response, text=response.result)
    else:
        common.console().print(Text.assemble((request.prompt, "dim"), response.result), soft_wrap=True)

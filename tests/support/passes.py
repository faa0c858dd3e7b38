"""Choosing how a model is run."""

from inspector.models.likelihood import partial_pass_works


def use_plain_passes(model):
    """As if the partial pass had failed its check."""
    model.memo[partial_pass_works.__wrapped__] = False
    assert not partial_pass_works(model)

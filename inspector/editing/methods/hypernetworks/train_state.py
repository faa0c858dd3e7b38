"""All that a training needs to go on, and its file."""

import copy
import hashlib
from dataclasses import replace

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from inspector.editing.methods.hypernetworks import inference
from inspector.editing.methods.hypernetworks.recipes import Training, Validation, damaged, editor_path
from inspector.models.model import LanguageModel
from inspector.storage.tensors import write_tensors


class TrainingState:
    """A stopped training's file has the tensors best/NAME, now/NAME and adam/PARAMETER.NAME."""

    def __init__(self, model: LanguageModel, training: Training) -> None:
        self.training = training
        self.network = inference.untrained(model, training.method, training.recipe)
        self._identity = model.info.identity
        self._unfinished_path = editor_path(self._identity, training.method, finished=False)
        self._best = copy.deepcopy(self.network.state_dict())
        step_sizes = self.network.log_steps
        weights = [parameter for parameter in self.network.parameters() if parameter is not step_sizes]
        groups = [{"params": [step_sizes]}, {"params": weights}]
        self.optimiser = torch.optim.Adam(groups, fused=model.device.type != "mps")

    def add_loss(self, loss: float) -> None:
        self.training = replace(self.training, losses=(*self.training.losses, round(loss, 5)))

    def add_validation(self, validation: Validation) -> None:
        self.training = replace(self.training, validations=(*self.training.validations, validation))
        if self.training.best is validation:
            self._best = copy.deepcopy(self.network.state_dict())

    def add_time(self, seconds: float) -> None:
        self.training = replace(self.training, seconds=self.training.seconds + seconds)

    def save(self) -> None:
        adam = {
            f"{parameter}.{name}": value
            for parameter, state in self.optimiser.state_dict()["state"].items()
            for name, value in state.items()
        }
        parts = {"best": self._best, "now": self.network.state_dict(), "adam": adam}
        named = {f"{part}/{name}": value for part, tensors in parts.items() for name, value in tensors.items()}
        self._write(self.training, named)

    def restore(self) -> None:
        try:
            parts: dict[str, dict[str, Tensor]] = {"best": {}, "now": {}, "adam": {}}
            for full_name, value in safetensors.torch.load_file(self._unfinished_path).items():
                part, _, name = full_name.partition("/")
                parts[part][name] = value.clone()
            self._best = parts["best"]
            self.network.load_state_dict(parts["now"])
            adam = self.optimiser.state_dict()
            for full_name, value in parts["adam"].items():
                parameter, _, name = full_name.partition(".")
                adam["state"].setdefault(int(parameter), {})[name] = value
            self.optimiser.load_state_dict(adam)
        except (OSError, SafetensorError, RuntimeError, KeyError, ValueError) as error:
            raise damaged(self._unfinished_path, self.training.method) from error

    def finish(self) -> Training:
        """Make the best weights so far the editor that is in use."""
        content = b"".join(self._best[name].cpu().numpy().tobytes() for name in sorted(self._best))
        finished = replace(self.training, finished=True, digest=hashlib.sha256(content).hexdigest()[:16])
        self._write(finished, self._best)
        self._unfinished_path.unlink(missing_ok=True)
        return finished

    def _write(self, training: Training, tensors: dict[str, Tensor]) -> None:
        arrays = {name: value.detach().cpu().contiguous().numpy() for name, value in tensors.items()}
        write_tensors(editor_path(self._identity, training.method, training.finished), arrays, training.as_metadata())

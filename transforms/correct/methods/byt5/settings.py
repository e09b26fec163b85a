"""The options of `ocrpairs train --method byt5`."""

from dataclasses import dataclass

from transforms.core.errors import UserError
from transforms.core.options import check_options, declare_option
from transforms.dataset.views import View

DEFAULT_BASE = "google/byt5-small"
# d_model, d_ff, num_heads, d_kv, num_layers, num_decoder_layers
SIZES = {
    "tiny": (64, 128, 4, 16, 2, 2),
    "mini": (384, 1024, 6, 64, 6, 3),
    "small": (1472, 3584, 6, 64, 12, 4),
}


@dataclass(frozen=True)
class TrainSettings:
    base: str = declare_option(
        "", f"name or directory of a ByT5 or T5 model (default: {DEFAULT_BASE})"
    )
    from_scratch: str = declare_option(
        "", "start from random weights of this size", choices=tuple(SIZES)
    )
    view: str = declare_option(
        "masked", "view of the ground truth to learn", choices=tuple(view.value for view in View)
    )
    pretrain_steps: int = declare_option(
        0, "initial steps on synthetically corrupted text", minimum=0
    )
    clean_text: tuple[str, ...] = declare_option(
        (), "error-free text for --pretrain-steps; may be repeated", metavar="TEXT"
    )
    steps: int = declare_option(0, "fine-tuning steps (default: three epochs)", minimum=0)
    batch_size: int = declare_option(16, "mean number of text chunks per step", minimum=1)
    piece_bytes: int = declare_option(
        256, "maximum chunk size; longer text is split between words", minimum=8, maximum=4096
    )
    learning_rate: float = declare_option(0.0005, "peak learning rate", minimum=0)
    dropout: float = declare_option(0.1, "dropout probability", minimum=0, maximum=0.9)
    checkpoint_every: int = declare_option(
        500, "steps between validations and checkpoints", minimum=1
    )
    device: str = declare_option("auto", "auto, cpu, cuda, cuda:1, mps and so on")
    compile: bool = declare_option(False, "use torch.compile, which needs a C compiler")
    seed: int = declare_option(0, "random seed", minimum=0)

    def __post_init__(self) -> None:
        check_options(self)
        if self.base and self.from_scratch:
            raise UserError("give either --base or --from-scratch, not both")
        if self.clean_text and not self.pretrain_steps:
            raise UserError("--clean-text is used for pre-training: set --pretrain-steps above 0")

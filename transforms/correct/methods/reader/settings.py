"""The options of `ocrpairs train --method reader`."""

from dataclasses import dataclass

from transforms.core.options import check_options, declare_option


@dataclass(frozen=True)
class ReaderSettings:
    base: str = declare_option("eng", "Tesseract language or .traineddata file to fine-tune")
    steps: int = declare_option(8000, "number of training steps", minimum=1)
    learning_rate: float = declare_option(0.008, "peak learning rate", minimum=0)
    generated: float = declare_option(
        0.6, "fraction of synthetic lines in historical fonts", minimum=0, maximum=1
    )
    checkpoint_every: int = declare_option(
        1000, "steps between validations and checkpoints", minimum=1
    )
    device: str = declare_option("auto", "auto, cpu, cuda, cuda:1 and so on")
    seed: int = declare_option(0, "random seed", minimum=0)

    def __post_init__(self) -> None:
        check_options(self)

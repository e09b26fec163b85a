"""Fine-tune the recognition model, keeping the weights with the lowest validation error rate."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

import torch
from tqdm import tqdm

from transforms.core.errors import UserError
from transforms.core.lines import LineImage
from transforms.correct.methods.reader.alphabet import Alphabet
from transforms.correct.methods.reader.corrector import MODEL_FILE, ReaderManifest
from transforms.correct.methods.reader.settings import ReaderSettings
from transforms.correct.methods.reader.symbols import format_symbols
from transforms.correct.methods.reader.training.batches import Batch, BatchDataset
from transforms.correct.methods.reader.training.examples import compute_error_rate, split_lines
from transforms.correct.methods.reader.training.fonts import find_fonts
from transforms.correct.methods.reader.training.network import TorchNetwork
from transforms.correct.methods.reader.training.steps import NetworkTrainer, compute_schedule_factor
from transforms.correct.models.checkpoints import Checkpoint, log_progress, select_device
from transforms.correct.models.store import check_model_output, stage_model, write_manifest
from transforms.ocr.model.parts import UnsupportedModelError, split_parts
from transforms.ocr.model.traineddata import TesseractModel, read_model
from transforms.ocr.model.writing import write_model
from transforms.ocr.tessdata import find_model
from transforms.system import storage
from transforms.system.pool import count_cores

# The network is too small to benefit from more threads. The worker limit applies to a GPU.
_MAX_THREAD_COUNT, _MAX_WORKER_COUNT = 4, 12


def train_reader(
    lines: Iterable[LineImage],
    output_uri: storage.Location,
    settings: ReaderSettings,
    hold_out: bool,
) -> None:
    """Fine-tune a recognition model on `lines` and write it to `output_uri`.

    An interrupted run resumes deterministically from its checkpoint.
    """
    check_model_output(output_uri, "reader")
    device = select_device(settings.device)
    base, base_file = _load_base_model(settings.base)
    fonts = find_fonts() if settings.generated else None
    training, validation, fingerprint = split_lines(lines, hold_out=hold_out)
    base_alphabet = Alphabet.from_model(base)
    batches = BatchDataset(
        training, base_alphabet, base.network.height, fonts, settings.generated, settings.seed
    )
    alphabet = batches.alphabet
    added = [format_symbols([symbol]) for symbol in alphabet.symbols[len(base_alphabet.symbols) :]]
    trainer = NetworkTrainer(TorchNetwork(base.network, alphabet), alphabet.blank, device)
    run = asdict(settings) | {
        "base": hashlib.sha256(base_file).hexdigest(),
        "lines": fingerprint,
        "faces": len(fonts.families) if fonts else 0,
    }
    del run["device"], run["checkpoint_every"]
    checkpoint = Checkpoint(output_uri, run, trainer.get_checkpoint_components())
    last_step, history = checkpoint.restore_state()
    log_progress(
        f"Adding {len(added):,} symbols to {settings.base} from {len(training):,} lines and "
        f"{run['faces']} font families, on {device}, from step {last_step:,} to {settings.steps:,}"
    )
    if fonts and fonts.missing_family_count:
        log_progress(
            f"{fonts.missing_family_count} more font families are available in texlive-fonts-extra"
        )

    base_error_rate, losses = compute_error_rate(base.network, base_alphabet, validation), []
    with _open_data_loader(
        batches, range(last_step + 1, settings.steps + 1), device
    ) as data_loader:
        progress = tqdm(data_loader, "training", settings.steps, initial=last_step, disable=None)
        for step, batch in enumerate(progress, last_step + 1):
            rate = settings.learning_rate * compute_schedule_factor(step, settings.steps)
            losses.append(trainer.run_step(batch, rate))
            if not math.isfinite(losses[-1]):
                raise UserError(f"the loss is not finite at step {step}: lower --learning-rate")
            if step % settings.checkpoint_every and step < settings.steps:
                continue
            network = trainer.network.export_network()
            error_rate = compute_error_rate(network, alphabet, validation)
            history.append(
                {
                    "step": step,
                    "loss": fmean(losses),
                    "before": base_error_rate,
                    "after": error_rate,
                }
            )
            log_progress(
                "Step {step:,}: loss {loss:.4f}; validation character error rate "
                "{before:.2%} -> {after:.2%}".format(**history[-1])
            )
            losses = []
            if error_rate == min(metrics["after"] for metrics in history):
                with stage_model(output_uri, "reader") as directory:
                    model = write_model(split_parts(base_file), network, added)
                    (directory / MODEL_FILE).write_bytes(model)
                    write_manifest(directory, ReaderManifest(run=run, history=history))
            if step < settings.steps:
                checkpoint.save_state(history)
    checkpoint.delete_file()


def _load_base_model(name: str) -> tuple[TesseractModel, bytes]:
    file = Path(name) if name.endswith(".traineddata") else find_model(name)
    try:
        return read_model(file), file.read_bytes()
    except UnsupportedModelError as error:
        raise UserError(
            f"{file} cannot be fine-tuned: {error}. Set --base to one of Tesseract's `fast` "
            "models for a language such as English, which is what Linux distributions ship"
        ) from error


@contextmanager
def _open_data_loader(
    batches: BatchDataset, steps: range, device: torch.device
) -> Iterator[Iterable[Batch]]:
    """Yield a data loader, dividing the cores between its workers and the network's threads."""
    core_count, previous_thread_count = count_cores(), torch.get_num_threads()
    thread_count = max(min(core_count // 2, _MAX_THREAD_COUNT), 1) if device.type == "cpu" else 1
    worker_count = min(
        core_count - thread_count, thread_count if device.type == "cpu" else _MAX_WORKER_COUNT
    )
    torch.set_num_threads(thread_count)
    torch.set_flush_denormal(True)
    try:
        yield torch.utils.data.DataLoader(batches, None, sampler=steps, num_workers=worker_count)
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(previous_thread_count)

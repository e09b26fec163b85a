"""Train a ByT5, keep the weights with the lowest validation loss, and calibrate its margin."""

import math
import tempfile
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from typing import Any

import torch
from tqdm import tqdm

from transforms.core.errors import UserError
from transforms.correct.documents.inputs import TextPair, read_texts
from transforms.correct.methods.byt5.alignment import Segment
from transforms.correct.methods.byt5.batches import BatchGroups, load_batches
from transforms.correct.methods.byt5.calibration import calibrate_margin
from transforms.correct.methods.byt5.corrector import Byt5Manifest
from transforms.correct.methods.byt5.examples import Examples, spool_examples
from transforms.correct.methods.byt5.inference import score_targets
from transforms.correct.methods.byt5.network import compile_layers, save_network
from transforms.correct.methods.byt5.optimization import (
    compute_schedule_factor,
    initialize_training,
    run_training_step,
)
from transforms.correct.methods.byt5.pieces import count_bytes
from transforms.correct.methods.byt5.settings import TrainSettings
from transforms.correct.models.checkpoints import Checkpoint, log_progress, select_device
from transforms.correct.models.leakage import LeakageRecorder
from transforms.correct.models.store import check_model_output, stage_model, write_manifest
from transforms.system import storage

DEFAULT_EPOCH_COUNT = 3
# A run may be resumed with other values of these. The fingerprint covers the clean text's content.
_UNRECORDED_OPTIONS = ("device", "compile", "checkpoint_every", "clean_text")


def train_byt5(
    pairs: Iterable[TextPair], output_uri: storage.Location, settings: TrainSettings
) -> None:
    """Train a ByT5 on `pairs` and write the model to `output_uri`.

    An interrupted run resumes from its last checkpoint.
    """
    check_model_output(output_uri, "byt5")
    device = select_device(settings.device)
    accelerators = [] if device.type == "cpu" else [device]
    seen_documents = LeakageRecorder()
    with (
        torch.random.fork_rng(accelerators, device_type=device.type),
        tempfile.TemporaryFile() as file,
    ):
        network, optimizer = initialize_training(settings, device)
        clean_texts = read_texts(settings.clean_text, "truth")
        examples = spool_examples(seen_documents.record_pairs(pairs), clean_texts, file, settings)
        _run_training(network, optimizer, examples, seen_documents, output_uri, settings)


def _run_training(
    network: Any,
    optimizer: Any,
    examples: Examples,
    leakage_recorder: LeakageRecorder,
    output_uri: storage.Location,
    settings: TrainSettings,
) -> None:
    def save_model(manifest: Byt5Manifest) -> None:
        with stage_model(output_uri, "byt5") as directory:
            save_network(best_network, directory)
            write_manifest(directory, manifest)
            leakage_recorder.write_digests(directory)

    device = network.device
    default_steps = math.ceil(DEFAULT_EPOCH_COUNT * examples.chunk_count / settings.batch_size)
    step_count = settings.pretrain_steps + (settings.steps or default_steps)
    run = {key: value for key, value in asdict(settings).items() if key not in _UNRECORDED_OPTIONS}
    run |= {"pairs": examples.fingerprint, "format": Byt5Manifest.format_version}
    best_network = deepcopy(network).cpu()
    parts = {"network": network, "optimizer": optimizer, "best_network": best_network}
    checkpoint = Checkpoint(output_uri, run, parts)
    last_step, history = checkpoint.restore_state()
    manifest = Byt5Manifest(
        view=settings.view, piece_bytes=settings.piece_bytes, run=run, history=history
    )
    if settings.compile:
        compile_layers(network)
    log_progress(
        f"Training {network.num_parameters():,} weights on {len(examples.pair_indices):,} pairs, "
        f"on {device}, from step {last_step:,} to {step_count:,}"
    )

    batches = load_batches(BatchGroups(examples, settings), range(last_step, step_count), device)
    progress = tqdm(batches, "training", step_count, initial=last_step, unit=" steps", disable=None)
    losses = []
    network.train()
    for step, batch in enumerate(progress, last_step + 1):
        _seed_dropout(device, settings.seed + step)
        learning_rate = settings.learning_rate * compute_schedule_factor(step, step_count)
        losses.append(run_training_step(network, optimizer, batch, learning_rate))
        if step % settings.checkpoint_every and step < step_count:
            continue
        history.append(_validate_network(network, examples.validation, step, losses))
        losses = []
        if history[-1] is min(history, key=lambda metrics: metrics["validation_loss"]):
            best_network.load_state_dict(network.state_dict())
            save_model(manifest)
        checkpoint.save_state(history)

    min_margin = calibrate_margin(
        best_network.to(device).eval(), examples.validation, settings.view
    )
    log_progress(f"Calibrated the minimum margin of a change: {min_margin:.2f}")
    save_model(replace(manifest, min_margin=min_margin))
    checkpoint.delete_file()


def _seed_dropout(device: torch.device, seed: int) -> None:
    """Seed the dropout generator, avoiding `torch.manual_seed` on a CPU, where it is slow."""
    (torch.default_generator if device.type == "cpu" else torch).manual_seed(seed)


def _validate_network(
    network: Any, validation_pairs: Sequence[Segment], step: int, losses: list[torch.Tensor]
) -> dict[str, Any]:
    # Evaluation mode would recompile all layers.
    with torch.compiler.set_stance("force_eager"):
        scores = score_targets(network.eval(), validation_pairs)
    network.train()
    total_loss = -sum(scores[pair].log_probability for pair in validation_pairs)
    if not math.isfinite(total_loss):
        raise UserError(f"validation loss is {total_loss} at step {step}: lower --learning-rate")
    metrics = {
        "step": step,
        "training_loss": torch.stack(losses).mean().item(),
        "validation_loss": total_loss
        / sum(count_bytes(truth) + 1 for _, truth in validation_pairs),
        "right_before": sum(ocr == truth for ocr, truth in validation_pairs)
        / len(validation_pairs),
        "right_after": sum(scores[pair].is_greedy for pair in validation_pairs)
        / len(validation_pairs),
    }
    log_progress(
        "Step {step:,}: training loss {training_loss:.4f}, validation loss {validation_loss:.4f}, "
        "exact match {right_before:.1%} -> {right_after:.1%}".format(**metrics)
    )
    return metrics

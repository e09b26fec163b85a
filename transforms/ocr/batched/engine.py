"""The batched engine: segment, crop and normalize lines, run the network, and decode words."""

from collections.abc import Callable

import numpy as np

from transforms.ocr.batched.boxes import compute_word_boxes
from transforms.ocr.batched.decoder import Decoder
from transforms.ocr.batched.lines import compute_crop_boxes, normalize_line_image
from transforms.ocr.batched.runner import NetworkRunner
from transforms.ocr.batched.runs import split_into_runs
from transforms.ocr.model.traineddata import TesseractModel
from transforms.ocr.words import Lines, OcrEngine, OcrWord


class BatchedEngine:
    """An OCR engine for pages whose line boxes are known.

    `load_fallback` returns the engine to use for a page without line boxes.
    """

    def __init__(self, model: TesseractModel, load_fallback: Callable[[], OcrEngine]) -> None:
        self._network = model.network
        self._runner = NetworkRunner(model.network)
        self._decoder = Decoder(model)
        self._load_fallback = load_fallback

    def recognize_words(self, image: np.ndarray, lines: Lines | None = None) -> list[OcrWord]:
        if lines is None:
            return self._load_fallback().recognize_words(image)
        corner = image.shape[::-1] * 2
        clipped_lines = [np.reshape(line, (-1, 4)).astype(int).clip(0, corner) for line in lines]
        runs = [
            (line_index, box)
            for line_index, box in split_into_runs(clipped_lines)
            if box.crop_image(image).size
        ]
        if not runs:
            return []
        frames = compute_crop_boxes(image, [box for _, box in runs])
        prepared = [
            normalize_line_image(frame.crop_image(image), self._network.height) for frame in frames
        ]
        outputs = self._runner.compute_probabilities(prepared)
        words = []
        for (line_index, box), frame, pixels, probabilities in zip(
            runs, frames, prepared, outputs, strict=True
        ):
            if decoded := self._decoder.decode_line(probabilities):
                step = self._network.step * (frame.right - frame.left) / pixels.shape[1]
                steps = np.array([(word.first_step, word.last_step) for word in decoded])
                spans = (frame.left + (steps + 0.5) * step).astype(int)
                word_boxes = compute_word_boxes(image, box, spans).tolist()
                words += [
                    OcrWord(word.text, tuple(word_box), word.confidence, line_index)
                    for word, word_box in zip(decoded, word_boxes, strict=True)
                ]
        return words

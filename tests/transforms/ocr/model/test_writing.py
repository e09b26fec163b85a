from dataclasses import replace

import numpy as np
import pytesseract
from PIL import Image, ImageDraw

from transforms.ocr.model.parts import split_parts
from transforms.ocr.model.traineddata import read_model
from transforms.ocr.model.writing import quantize_weights, write_model


def test_tesseract_emits_added_output(english, english_file, tmp_path):
    """Add a network output with the weights of `x`, and suppress the original output for `x`."""
    output = english.network.output
    x = [english.characters[label].text for label in english.labels].index("x")
    weights, bias = np.vstack([output.weights, output.weights[x]]), np.append(output.bias, 0)
    bias[-1], bias[x] = bias[x], bias[x] - 15
    network = replace(english.network, output=quantize_weights(weights, bias))
    file = tmp_path / "new.traineddata"
    file.write_bytes(write_model(split_parts(english_file), network, ["_{χ}"]))

    page = Image.new("L", (500, 90), 255)
    ImageDraw.Draw(page).text((20, 20), "the six red stars", font_size=42)
    text = pytesseract.image_to_string(page, "new", f"--tessdata-dir {tmp_path} --psm 7")
    assert text.strip() == "the si_{χ} red stars"

    written = read_model(file)
    assert written.characters[:-1] == english.characters
    for actual, expected in zip(
        written.network.line_lstms, english.network.line_lstms, strict=True
    ):
        assert actual.backward == expected.backward
        assert all(map(np.array_equal, actual.forget_gate, expected.forget_gate, strict=True))

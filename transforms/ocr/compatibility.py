"""Detection of settings that the batched engine does not support, which require tesserocr."""

from transforms.core.settings import OcrSettings
from transforms.ocr.tessdata import find_model


def find_incompatibility(ocr: OcrSettings, whole_page: bool = False) -> str:
    """Return why the batched engine cannot be used, or "" if it can.

    Raise `MachineError` if the model is corrupt.
    """
    # These import numpy, which is slow, so a build starts its worker processes first.
    from transforms.ocr.model.parts import UnsupportedModelError
    from transforms.ocr.model.traineddata import read_model

    if whole_page:
        return "--whole-page needs Tesseract's layout analysis"
    if ocr.page_segmentation != OcrSettings.page_segmentation:
        return "--psm needs Tesseract's layout analysis"
    if "+" in ocr.language:
        return "there are several languages"
    try:
        read_model(find_model(ocr.language))
    except UnsupportedModelError as error:
        return f"only Tesseract can run the model '{ocr.language}': {error}"
    return ""

import numpy as np

from transforms.ocr.columns import recognize_columns, split_columns
from transforms.ocr.words import OcrWord

# A title over two columns.
LINES = np.array([[10, 10, 390, 40], [10, 60, 190, 90], [10, 110, 190, 140], [210, 60, 390, 90]])


def test_columns_split_where_line_position_moves_up():
    assert [len(column) for column in split_columns(LINES)] == [3, 1]


def test_columns_are_recognized_in_isolation():
    page = np.full((200, 400), 255, np.uint8)
    for shade, (left, top, right, bottom) in enumerate(LINES):
        page[top:bottom, left:right] = shade

    def recognize_shades(image):
        shades = np.unique(image)[:-1]
        return [OcrWord(str(shade), (0, 0, 1, 1), 90, line) for line, shade in enumerate(shades)]

    words = recognize_columns(recognize_shades, page, split_columns(LINES), 300)
    assert [(word.text, word.line) for word in words] == [("0", 0), ("1", 1), ("2", 2), ("3", 3)]

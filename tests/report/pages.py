"""Takes a report apart."""

import base64
import io
from html.parser import HTMLParser

import numpy as np
from PIL import Image


class Page(HTMLParser):
    def __init__(self, finished):
        super().__init__()
        self.path = finished.directory / "report.html"
        self.elements, self.texts, self.in_slider = [], [], False
        self.feed(self.path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append(("slide" if tag == "img" and self.in_slider else tag, dict(attributes)))
        self.in_slider = tag == "input" or (self.in_slider and tag != "img")

    def handle_data(self, data):
        if data.strip():
            self.texts.append(data.strip())

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    @property
    def pictures(self):
        return self.levels("img")

    def levels(self, tag):
        """By caption: the places in the palette, from 0 to 253."""
        return {
            image["alt"].strip(): np.array(Image.open(io.BytesIO(base64.b64decode(image["src"].split(",")[1]))))
            for image in self.all(tag)
        }

    def after(self, text, count=1):
        place = self.texts.index(text) + 1
        return self.texts[place : place + count]


def assert_shows(levels, values):
    """The levels rise evenly with the values, but for the few that are clipped."""
    inside = (levels > 0) & (levels < 253)
    assert levels.shape == values.shape and inside.mean() > 0.9
    slope, offset = np.polyfit(values[inside], levels[inside], 1)
    assert slope > 0 and np.abs(slope * values[inside] + offset - levels[inside]).max() < 0.6

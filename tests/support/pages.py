"""Reading a report as a browser would: its words, tables, links and pictures."""

import base64
import io
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

import numpy as np
from PIL import Image


@dataclass
class Element:
    tag: str
    attributes: dict = field(default_factory=dict)
    children: list = field(default_factory=list)

    def all(self, tag=None, kind=None):
        found = []
        for child in self.children:
            if isinstance(child, Element):
                kinds = child.attributes.get("class", "").split()
                found += [child] * (tag in (None, child.tag) and kind in (None, *kinds))
                found += child.all(tag, kind)
        return found

    @property
    def text(self):
        if self.tag in ("style", "script"):
            return ""
        parts = (child if isinstance(child, str) else child.text for child in self.children)
        return " ".join(" ".join(parts).split())

    def rows(self):
        """A table as a dict a row, by each heading and its unit."""
        headings = [heading.text for heading in self.all("th")]
        cells = ([cell.text for cell in row.all("td")] for row in self.all("tr"))
        return [dict(zip(headings, row, strict=True)) for row in cells if row]


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("page")]

    def handle_starttag(self, tag, attrs):
        self.open[-1].children.append(element := Element(tag, dict(attrs)))
        self.open += [element] * (tag not in ("meta", "img"))

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def page(path):
    parser = _Parser()
    parser.feed(path.read_text("utf-8"))
    (whole,) = parser.open
    return whole


def pixels(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))), dtype=float)


def outline_box(panel):
    """The corners of a panel's first outline, as (left, top) and (right, bottom) out of 100."""
    group = next(g for g in panel.all("g") if "transform" in g.attributes)
    wide, _, _, high, *corner = map(float, group.attributes["transform"][7:-1].split())
    path = group.all("path", "outline")[0].attributes["d"]
    starts = np.array(re.findall(r"M(\d+) (\d+)", path), dtype=float)
    return np.array([starts.min(axis=0), starts.max(axis=0)]) * (wide, high) + corner


def bright_centre(image, sign=1):
    """Where an image is brightest (or darkest), out of 100."""
    values = sign * pixels(image.attributes["href"])
    rows, columns = np.nonzero(values > (values.max() + np.median(values)) / 2)
    left, top, width, height = (float(image.attributes[k]) for k in ("x", "y", "width", "height"))
    shares = (np.array([columns.mean(), rows.mean()]) + 0.5) / values.shape[::-1]
    return shares * (width, height) + (left, top)

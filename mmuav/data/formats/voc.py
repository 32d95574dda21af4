"""Pascal VOC XML, as in DUT Anti-UAV, Det-Fly and VOC itself."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from mmuav.data.formats.builder import Builder, Label
from mmuav.data.formats.pairing import Mention, pair
from mmuav.data.formats.split_lists import SplitLists
from mmuav.data.formats.text import numbers, read_bytes
from mmuav.data.formats.tree import name_key, stem, suffix
from mmuav.errors import UserError
from mmuav.io.images import IMAGE_SUFFIXES

FORMAT = "voc"
LOOKS_FOR = "Pascal VOC: XML files with an <annotation>, named as their images"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def _parse(path: str) -> Element:
    try:
        root = ElementTree.fromstring(read_bytes(path).lstrip())
    except DefusedXmlException as error:
        raise UserError(f"{path}: XML entities are not allowed in a label file") from error
    except (ParseError, LookupError, ValueError) as error:
        raise UserError(f"{path}: not valid XML: {error}") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def _rotation(element: Element) -> str:
    """In degrees, as CVAT writes it."""
    values = {item.findtext("name"): item.findtext("value") for item in element.iterfind("attributes/attribute")}
    return values.get("rotation") or "0"


def _label(builder: Builder, element: Element, path: str, place: str) -> Label:
    name = (element.findtext("name") or "").strip()
    corners = [element.findtext(f"bndbox/{corner}") for corner in _CORNERS]
    if not name or None in corners:
        raise UserError(f"{path}:{place}: needs a <name> and a <bndbox> with {', '.join(_CORNERS)}")
    x1, y1, x2, y2, degrees = numbers([str(x).replace(",", ".") for x in (*corners, _rotation(element))], path, place)
    difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "1.0", "true")
    label = Label(place, builder.label_named(name, path), x1, y1, x2, y2, difficult)
    return label.turned(degrees) if degrees else label


class _Annotation(NamedTuple):
    mention: Mention
    labels: list[Label]
    size: tuple[int, int] | None


def _annotations(builder: Builder) -> Iterator[_Annotation]:
    tree = builder.tree
    images = tree.by_stem(IMAGE_SUFFIXES)
    wanted = builder.only and {name_key(stem(image)) for image in builder.only}
    for path in tree.files((".xml",)):
        name = stem(path)
        if (wanted and name_key(name) not in wanted) or (root := _parse(path)).tag != "annotation":
            continue
        if name_key(name) not in images and suffix(name) not in IMAGE_SUFFIXES:
            recorded = re.split(r"[\\/]", root.findtext("filename") or name)[-1].strip()
            name = name if name_key(stem(recorded)) in tree.by_stem((".xml",)) else recorded
        labels = [_label(builder, item, path, f"object {n}") for n, item in enumerate(root.iter("object"), 1)]
        size = [(root.findtext(f"size/{side}") or "").strip() for side in ("width", "height")]
        claimed = (int(size[0]), int(size[1])) if all(side.isdecimal() and int(side) for side in size) else None
        yield _Annotation(Mention(path, name, tree.folder_split(os.path.dirname(path))), labels, claimed)


def read(builder: Builder) -> bool:
    tree = builder.tree
    if not (annotations := list(_annotations(builder))):
        return False
    lists = SplitLists(builder)
    images = pair(tree, [annotation.mention for annotation in annotations], IMAGE_SUFFIXES)
    for (mention, labels, size), image in zip(annotations, images):
        by_folder = mention.split or tree.split_of(image or mention.source)
        for split in lists.of(image, by_folder) if image else [by_folder]:
            builder.add_image(split, image, mention.source, labels, size)
    labelled = set(images)
    folders = {os.path.dirname(image) for image in labelled if image}
    for image in tree.files(IMAGE_SUFFIXES):
        if image not in labelled and os.path.dirname(image) in folders:
            for split in lists.of(image, tree.split_of(image)):
                builder.add_image(split, image, None, [])
    return True

"""Pascal VOC XML, as in DUT Anti-UAV, Det-Fly and VOC itself."""

import os
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from mmuav.data.formats.builder import Builder, Label
from mmuav.data.formats.text import numbers, read_bytes, read_text
from mmuav.data.formats.tree import Tree, nearest, stem
from mmuav.data.records import Corpus
from mmuav.errors import UserError
from mmuav.io.images import IMAGE_SUFFIXES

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


def _listed_splits(tree: Tree) -> dict[str, str]:
    lists = {stem(p).lower(): p for p in tree.files((".txt",)) if "imagesets/main/" in p.replace(os.sep, "/").lower()}
    order = (("trainval", "train"), ("test", "test"), ("val", "val"), ("train", "train"))
    return {
        line.strip().replace("\\", "/").rpartition("/")[2].casefold(): split
        for name, split in order
        if name in lists
        for line in read_text(lists[name]).splitlines()
    }


def _label(builder: Builder, element: Element, path: str, place: str) -> Label:
    name = (element.findtext("name") or "").strip()
    corners = [element.findtext(f"bndbox/{corner}") for corner in _CORNERS]
    if not name or None in corners:
        raise UserError(f"{path}:{place}: needs a <name> and a <bndbox> with {', '.join(_CORNERS)}")
    x1, y1, x2, y2 = numbers([str(corner).replace(",", ".") for corner in corners], path, place)
    difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "1.0", "true")
    return Label(place, builder.label_named(name, path), x1, y1, x2, y2, difficult)


def read(tree: Tree, frame_stride: int | None) -> Corpus | None:
    builder, images, listed = Builder("voc"), tree.by_stem(IMAGE_SUFFIXES), _listed_splits(tree)
    labelled = set()
    for path in tree.files((".xml",)):
        if (root := _parse(path)).tag != "annotation":
            continue
        key, recorded = stem(path).casefold(), stem((root.findtext("filename") or "").strip()).casefold()
        image = nearest(images.get(key) or images.get(recorded, []), path)
        labelled.add(image)
        if listed and key not in listed:
            builder.report("unlisted image", path, "no file in ImageSets/Main lists it; left out")
            continue
        labels = [_label(builder, item, path, f"object {n}") for n, item in enumerate(root.findall("object"), 1)]
        size = [(root.findtext(f"size/{side}") or "").strip() for side in ("width", "height")]
        claimed = (int(size[0]), int(size[1])) if all(side.isdecimal() and int(side) for side in size) else None
        builder.add_image(listed.get(key) or tree.split_of(path), image, path, labels, claimed)
    folders = {os.path.dirname(image) for image in labelled if image}
    for image in tree.files(IMAGE_SUFFIXES):
        if (
            image not in labelled
            and os.path.dirname(image) in folders
            and (not listed or stem(image).casefold() in listed)
        ):
            builder.report("unlabelled image", image, "has no XML file; kept as background")
            builder.add_image(listed.get(stem(image).casefold()) or tree.split_of(image), image, image, [])
    return builder.corpus if labelled else None

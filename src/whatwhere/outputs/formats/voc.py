"""Write a PASCAL VOC folder: pixels count from 1, and a box includes its far edge."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from whatwhere.outputs.formats.copies import copy_picture
from whatwhere.outputs.formats.export import Export, write_lines, write_xml
from whatwhere.outputs.formats.masks import write_class_masks, write_labelmap
from whatwhere.results import Result


def write_voc(folder: Path, export: Export) -> None:
    """Write Annotations, JPEGImages, SegmentationClass, ImageSets and labelmap.txt."""
    for name in ("Annotations", "JPEGImages", "ImageSets/Main", "ImageSets/Segmentation"):
        (folder / name).mkdir(parents=True)
    names = write_labelmap(folder, export)
    for item in export.each("Copying pictures"):
        file_name = copy_picture(item, folder / "JPEGImages", jpeg=True)
        annotation = _annotation(item.result, file_name, names)
        write_xml(folder / "Annotations" / f"{item.stem}.xml", annotation)
    write_class_masks(folder / "SegmentationClass", export)
    for split, items in export.splits.items():
        for task in ("Main", "Segmentation"):
            write_lines(folder / "ImageSets" / task / f"{split}.txt", (i.stem for i in items))


def _annotation(result: Result, file_name: str, names: Mapping[str, str]) -> Element:
    root = _fill(Element("annotation"), folder="JPEGImages", filename=file_name)
    _fill(SubElement(root, "size"), width=result.width, height=result.height, depth=3)
    _fill(root, segmented=1)
    for found in result.objects:
        x0, y0, x1, y1 = found.box
        truncated = x0 == 0 or y0 == 0 or x1 == result.width or y1 == result.height
        element = _fill(SubElement(root, "object"), name=names[found.label], pose="Unspecified")
        _fill(element, truncated=int(truncated), difficult=0)
        _fill(SubElement(element, "bndbox"), xmin=x0 + 1, ymin=y0 + 1, xmax=x1, ymax=y1)
    return root


def _fill(parent: Element, **children: object) -> Element:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)
    return parent

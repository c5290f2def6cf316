"""Reading what calamine omits from a workbook: number formats, hidden rows and the date system."""

from __future__ import annotations

import io
import re
import zipfile
from dataclasses import dataclass, field
from xml.etree import ElementTree

# The formats that change what a number means or how it is spelled: percents, times, units and padding.
_BUILT_IN = {9: "0%", 10: "0%", **dict.fromkeys([18, 19, 20, 21, 45, 46, 47], "h:mm")}
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|[_*].|\[(?![hms]+\])[^\]]*\]|AM/PM', re.IGNORECASE)


@dataclass
class Styles:
    # The keys are (row, column), from 0. Each value is the stored number and its format, which is "%", ":"
    # for a time, zeros for padding, or a space and a unit.
    shown: dict[tuple[int, int], tuple[float, str]] = field(default_factory=dict)
    hidden: set[int] = field(default_factory=set)  # Lines, from 1.
    from_1904: bool = False


def _meaning(code: str) -> str:
    code = code.partition(";")[0]
    bare = _LITERAL.sub("", code).lower().strip()
    if "%" in bare:
        return "%"
    if re.fullmatch(r"[\[\]dhms:.0 ]+", bare) and re.search("[hs]|\\[m", bare):
        return ":"
    unit = "".join(quoted + escaped for quoted, escaped in _LITERAL.findall(code)).strip()
    if unit and re.fullmatch(r"[#0,.]*[#0]|general", bare):
        return f" {unit}"
    return bare if re.fullmatch("00+", bare) else ""


def read_styles(data: bytes, sheet: str) -> Styles:
    if not data.startswith(b"PK"):
        return _xls(data, sheet)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "content.xml" in archive.namelist():
            return _ods(archive, sheet)
        return _xlsx(archive, sheet) if "xl/workbook.xml" in archive.namelist() else Styles()


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {name.rpartition("}")[2]: value for name, value in element.items()}


def column_number(letters: str) -> int:
    return sum(26**place * (ord(letter) - 64) for place, letter in enumerate(reversed(letters)))


def _xlsx(archive: zipfile.ZipFile, sheet: str) -> Styles:
    def find(part: str, path: str) -> list[dict[str, str]]:
        root = ElementTree.fromstring(archive.read(part) if part in archive.namelist() else "<none/>")
        return [_attributes(element) for element in root.iterfind(path)]

    book = "xl/workbook.xml"
    styles = Styles(from_1904=any(p.get("date1904") in ("1", "true") for p in find(book, "{*}workbookPr")))
    [link] = (entry["id"] for entry in find(book, "{*}sheets/*") if entry["name"] == sheet)
    [part] = (entry["Target"] for entry in find("xl/_rels/workbook.xml.rels", "*") if entry["Id"] == link)
    codes = _BUILT_IN | {int(f["numFmtId"]): f["formatCode"] for f in find("xl/styles.xml", "{*}numFmts/*")}
    meanings = [
        _meaning(codes.get(int(f.get("numFmtId", 0)), "")) for f in find("xl/styles.xml", "{*}cellXfs/*")
    ]
    relevant = {str(style): meaning for style, meaning in enumerate(meanings) if meaning}
    xml = archive.read(part[1:] if part.startswith("/") else f"xl/{part}")
    line = 0
    needed = relevant or re.search(rb'hidden="[1t]', xml)
    for _, row in ElementTree.iterparse(io.BytesIO(xml)) if needed else ():
        if row.tag.endswith("}row"):
            line, column = int(row.get("r", line + 1)), 0
            if row.get("hidden") in ("1", "true"):
                styles.hidden.add(line)
            for cell in row:
                column = column_number(cell.get("r", "").rstrip("0123456789")) or column + 1
                meaning = relevant.get(cell.get("s", "0")) if cell.get("t", "n") == "n" else None
                if meaning and (stored := cell.findtext("{*}v")):
                    styles.shown[line - 1, column - 1] = float(stored), meaning
            row.clear()
    return styles


def _xls(data: bytes, sheet: str) -> Styles:
    import xlrd

    book = xlrd.open_workbook(file_contents=data, formatting_info=True, on_demand=True, logfile=io.StringIO())
    page = book.sheet_by_name(sheet)
    meanings = [_meaning(book.format_map[style.format_key].format_str or "") for style in book.xf_list]
    shown = {
        (row, column): (cell.value, meanings[cell.xf_index])
        for row in range(page.nrows)
        for column, cell in enumerate(page.row(row))
        if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE) and meanings[cell.xf_index]
    }
    return Styles(
        shown, {row + 1 for row, info in page.rowinfo_map.items() if info.hidden}, book.datemode == 1
    )


def _ods(archive: zipfile.ZipFile, sheet: str) -> Styles:
    root, styles, line = ElementTree.fromstring(archive.read("content.xml")), Styles(), 0
    styles.from_1904 = any("1904" in "".join(day.attrib.values()) for day in root.iterfind(".//{*}null-date"))
    [table] = (
        table for table in root.iterfind(".//{*}spreadsheet/{*}table") if _attributes(table)["name"] == sheet
    )
    for row in table.iterfind(".//{*}table-row"):
        lines, column = range(line, line + int(_attributes(row).get("number-rows-repeated", 1))), 0
        if _attributes(row).get("visibility", "visible") != "visible":
            styles.hidden.update(at + 1 for at in lines)
        for cell in map(_attributes, row):
            columns, shown = range(column, column + int(cell.get("number-columns-repeated", 1))), None
            if cell.get("value-type") == "percentage":
                shown = float(cell["value"]), "%"
            elif time := re.fullmatch(r"(-?)PT(\d+)H(\d+)M([\d.]+)S", cell.get("time-value", "")):
                days = int(time[2]) / 24 + int(time[3]) / 1440 + float(time[4]) / 86_400
                shown = -days if time[1] else days, ":"
            if shown:
                styles.shown |= {(at, place): shown for at in lines for place in columns}
            column = columns.stop
        line = lines.stop
    return styles

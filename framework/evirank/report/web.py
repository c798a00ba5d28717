"""The report as one HTML file that needs nothing else."""

import base64
import itertools
from functools import cache

import jinja2

from evirank.blocks import TONE_COLOURS
from evirank.plugins.registry import Registry
from evirank.report.assembly import assemble
from evirank.report.gallery import Gallery
from evirank.results.results import Results


def report_page(results: Results, registry: Registry) -> bytes:
    """Return the whole report, marked as evirank's own."""
    document = assemble(results, Gallery(results, registry))
    page = _template().render(
        document=document, run=results.run.number or 0, serial=itertools.count(1).__next__
    )
    return page.encode(errors="replace")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("evirank.report", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["tones"] = TONE_COLOURS
    environment.filters["anchor"] = lambda title: title.split()[0].lower()
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html")

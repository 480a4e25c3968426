import sys
from typing import Any

from pdesmith.cli.reading_flags import Files, reading_flags
from pdesmith.cli.running import Json


@reading_flags
def command(files: Files, reading: dict[str, Any], as_json: Json = False) -> None:
    """Show what data files hold, and how discover would read them."""
    from pdesmith.data.summary import summary, summary_text
    from pdesmith.runs import FORMAT, json_text

    found = summary(files, **reading)
    print(json_text({"format": FORMAT, **found}) if as_json else summary_text(found), flush=True)
    if found["status"] == "error":
        print(f"error: {found['message']}", file=sys.stderr)
        sys.exit(2)

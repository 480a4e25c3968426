import sys

from pdesmith.cli.reading_flags import Axes, Coords, Crops, Fields, Files, Inputs, Uncertainties
from pdesmith.cli.running import Json, assignments


def command(
    files: Files,
    fields: Fields = None,
    inputs: Inputs = None,
    axes: Axes = None,
    coords: Coords = None,
    crops: Crops = None,
    uncertainties: Uncertainties = None,
    as_json: Json = False,
) -> None:
    """Show what data files hold, and how discover would read them."""
    from pdesmith.data.summary import summary, summary_text
    from pdesmith.runs import FORMAT, json_text

    found = summary(
        files,
        fields=fields or (),
        inputs=inputs or (),
        axes=axes,
        coords=assignments("--coord", coords),
        crop=assignments("--crop", crops),
        uncertainty=uncertainties or (),
    )
    print(json_text({"format": FORMAT, **found}) if as_json else summary_text(found), flush=True)
    if found["status"] == "error":
        print(f"error: {found['message']}", file=sys.stderr)
        sys.exit(2)

"""`cubefuse fuse`: one job, in this process or on a server."""

import os
import secrets
import tempfile
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from service.cli.mistakes import explained
from service.cli.options import AsJson, Bands, Sensor, given, names

if TYPE_CHECKING:
    from cubefuse.client import Client
    from fusion.raster.inputs import Inputs
    from fusion.report import Report
    from fusion.spec import Spec
    from fusion.types import Progress

_SERVER_PANEL = "On a server"


def _file_option(description: str) -> Any:
    return typer.Option(exists=True, dir_okay=False, help=description)


def _image_option(description: str) -> Any:
    return typer.Option(metavar="PATH", help=f"{description} May be repeated.")


def _server_option(*names: str, **details: Any) -> Any:
    return typer.Option(*names, rich_help_panel=_SERVER_PANEL, **details)


def fuse(
    images: Annotated[
        list[str],
        typer.Argument(
            metavar="HSI [MSI]...",
            help="The HSI, then the MSI or its bands in order: files, archives or folders."
            " With --server, also addresses for it to read.",
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            dir_okay=False,
            help="The result: ENVI for .hdr, netCDF for .nc, and otherwise a GeoTIFF.",
        ),
    ] = None,
    spec: Annotated[Path | None, _file_option("A job spec, as JSON. Options override it.")] = None,
    method: Annotated[
        str | None, typer.Option(metavar="pnp|linear|cp|denoise", show_default="pnp")
    ] = None,
    sensor: Sensor = None,
    bands: Bands = None,
    hsi_files: Annotated[int, typer.Option(min=1, help="How many of the paths are the HSI's.")] = 1,
    reference: Annotated[list[str] | None, _image_option("The true cube, to score by.")] = None,
    training: Annotated[list[str] | None, _image_option("An image to learn a prior from.")] = None,
    hsi_mask: Annotated[list[str] | None, _image_option("A mask or quality layer.")] = None,
    msi_mask: Annotated[list[str] | None, _image_option("The same for the MSI.")] = None,
    server: Annotated[str | None, _server_option(metavar="URL", help="Run the job there.")] = None,
    key: Annotated[str | None, _server_option(envvar="CUBEFUSE_KEY", help="Its API key.")] = None,
    delete_job: Annotated[
        bool, _server_option("--delete-job", help="Once its results are downloaded.")
    ] = False,
    label: Annotated[
        list[str] | None, _server_option(metavar="KEY=VALUE", help="May be repeated.")
    ] = None,
    callback_url: Annotated[
        str | None, _server_option(metavar="URL", help="Gets the status when the job ends.")
    ] = None,
    detach: Annotated[
        bool, _server_option("--detach", help="Print the job's id, and do not wait for it.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run one job. OUT.report.json, .preview.png, .residual.tif and .uncertainty.tif go beside."""
    from cubefuse.references import is_address, refer
    from cubefuse.saving import check_output
    from service.cli.display import print_report, progress_bar

    roles = {"hsi": images[:hsi_files], "msi": images[hsi_files:]}
    roles |= given(reference=reference, training=training, hsi_mask=hsi_mask, msi_mask=msi_mask)
    if not server and (callback_url or detach or any(map(is_address, chain(*roles.values())))):
        detail = "Addresses, --callback-url and --detach need a server."
        raise typer.BadParameter(detail, param_hint="--server")
    if detach and (output or delete_job):
        detail = "It downloads nothing, so leave out --output and --delete-job."
        raise typer.BadParameter(detail, param_hint="--detach")
    if not (detach or output):
        raise typer.BadParameter("Name the result's file.", param_hint="--output")
    inputs = _files(roles)
    if output:
        _refuse_overwriting(output, inputs, spec)

    with explained(as_json):
        response = given(sensor=sensor, bands=names(bands))
        job_spec, _ = refer(_spec(spec, method, response, _labels(label), callback_url), roles)
        client = _client(server, key) if server else None
        if client and detach:
            with progress_bar() as progress:
                job_id = client.submit(inputs, job_spec, progress)
            typer.echo(client.status(job_id).model_dump_json(indent=2) if as_json else job_id)
            return
        assert output
        check_output(output)
        output.parent.mkdir(parents=True, exist_ok=True)
        # Beside the output, so that the finished files only have to be renamed.
        with tempfile.TemporaryDirectory(dir=output.parent, prefix=".cubefuse-") as scratch:
            folder = Path(scratch, "results")
            folder.mkdir()
            with progress_bar() as progress:
                if client:
                    job_id = client.submit(inputs, job_spec, progress)
                    typer.echo(f"The job's id is {job_id}", err=True)
                    report = client.collect(job_id, folder, progress)
                else:
                    report = _here(inputs, job_spec, folder, progress)
            written = _save(folder, output)
        if client and delete_job:
            client.dismiss(job_id)
    print_report(report, as_json)
    typer.echo(f"Wrote {', '.join(map(str, written))}", err=True)


def _files(roles: dict[str, list[str]]) -> "Inputs":
    """The images that are no addresses, which must exist."""
    from cubefuse.references import is_address
    from fusion.products.delivery.files import is_side_car, with_side_cars
    from fusion.raster.inputs import Inputs

    files = {
        role: tuple(Path(image) for image in images if not is_address(image))
        for role, images in roles.items()
    }
    for path in chain(*files.values()):
        if not os.access(path, os.R_OK):
            fault = "is not readable" if os.access(path, os.F_OK) else "does not exist"
            raise typer.BadParameter(f"Path {str(path)!r} {fault}.")
    hsi = with_side_cars(files["hsi"])
    msi = tuple(path for path in files["msi"] if not (is_side_car(path) and path in hsi))
    return Inputs(**files | {"hsi": hsi, "msi": msi})


def _refuse_overwriting(output: Path, inputs: "Inputs", spec: Path | None) -> None:
    from cubefuse.saving import saved_files
    from fusion.products.delivery.files import with_side_cars

    images = with_side_cars([*chain(*inputs.by_role().values())])
    sources = [path for path in (*images, spec) if path]
    if any(file.exists() and any(map(file.samefile, sources)) for file in saved_files(output)):
        raise typer.BadParameter("It would overwrite an input.", param_hint="--output")


def _labels(options: list[str] | None) -> dict[str, str]:
    try:
        return dict(option.split("=", 1) for option in options or ())
    except ValueError:
        raise typer.BadParameter("Write it as KEY=VALUE.", param_hint="--label") from None


def _spec(
    spec: Path | None,
    method: str | None,
    response: dict[str, Any],
    labels: dict[str, str],
    callback_url: str | None,
) -> "Spec":
    from fusion.spec import Spec
    from service.errors import parse_spec

    stated = parse_spec(spec.read_bytes(), is_file=True) if spec else Spec()
    fields = stated.model_dump(exclude_unset=True)
    if method and method != stated.method.name:
        fields["method"] = {"name": method}
    if response:
        preset = stated.msi.response and stated.msi.response.model_dump(include={"sensor", "bands"})
        fields.setdefault("msi", {})["response"] = (preset or {}) | response
    if labels:
        fields["labels"] = (stated.labels or {}) | labels
    return Spec.model_validate(fields | given(callback_url=callback_url))


def _here(inputs: "Inputs", spec: "Spec", folder: Path, progress: "Progress") -> "Report":
    from cubefuse.local import run_here
    from service.settings import Settings

    return run_here(inputs, spec, folder, Settings().limits, progress)


def _client(server: str, key: str | None) -> "Client":
    from cubefuse.client import Client

    try:
        return Client(server, key)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--server or --key") from None


def _save(folder: Path, output: Path) -> list[Path]:
    """The job may have taken long, so its files outlive a save that fails."""
    from cubefuse.saving import save_results

    try:
        return save_results(folder, output, move=True)
    except Exception:
        kept = folder.rename(output.with_name(f"{output.stem}-unsaved-{secrets.token_hex(4)}"))
        typer.echo(f"{output} could not be written. The job's files are in {kept}", err=True)
        raise

"""The FastAPI application."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from service.api.access import Access, RefuseForeignSites
from service.api.bounds import BoundsLimiter
from service.api.metrics import Metrics
from service.api.middleware import ObserveRequests
from service.api.polls import Polls
from service.api.problems import answer_errors_with_problems, documented
from service.api.proxy import AtPublicUrl
from service.api.readiness import Readiness
from service.api.routes import (
    bounds,
    demo,
    health,
    jobs,
    metrics,
    page,
    rasters,
    results,
    sensors,
    submissions,
    views,
)
from service.api.routes.dependencies import AUTHENTICATED
from service.api.routes.openapi import complete_openapi
from service.storage.backend import Backend


def create_app(backend: Backend) -> FastAPI:
    """Assemble the routes, the middleware and the page. Workers are started separately."""
    app = FastAPIOffline(
        title="cubefuse",
        version=version("cubefuse"),
        summary="Fuse a hyperspectral image with a sharper multispectral one.",
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        responses=documented(403, 500),
        servers=[{"url": url}] if (url := backend.settings.public_url) else None,
        root_path_in_servers=False,
    )
    app.state.backend = backend
    app.state.access = Access(backend.settings)
    app.state.bounds = BoundsLimiter(backend.settings)
    app.state.polls = Polls(backend.records)
    app.state.readiness = Readiness(backend)
    app.state.metrics = Metrics(backend)
    if backend.settings.public_url:
        app.add_middleware(AtPublicUrl, url=backend.settings.public_url)
    app.add_middleware(RefuseForeignSites, access=app.state.access)
    app.add_middleware(ObserveRequests, metrics=app.state.metrics)
    answer_errors_with_problems(app)
    for routes in (health, metrics, page):
        app.include_router(routes.router)
    for routes in (submissions, jobs, results, views, rasters, sensors, bounds, demo):
        errors = documented(401, 422, 503)
        app.include_router(
            routes.router, prefix="/v1", dependencies=[AUTHENTICATED], responses=errors
        )
    complete_openapi(app)
    return app

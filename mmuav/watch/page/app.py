"""What each address shows or does."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from flask import Blueprint, Flask, Response, abort, current_app, render_template, request, send_file
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from mmuav.errors import UserError
from mmuav.io.drawing import draw, jpeg
from mmuav.structures.framing import Framing
from mmuav.watch.camera import Camera
from mmuav.watch.page import guard
from mmuav.watch.page.metrics import registry_of
from mmuav.watch.regions import Regions, checked_polygons
from mmuav.watch.service import Service

PAGE_LENGTH = 24
FALSE = ""  # the mark of a false alert. Any other is the object's true class
_LIVE_VIEW = Framing(960, max_zoom=1)
routes = Blueprint("page", __name__)


def create_app(service: Service) -> Flask:
    app = Flask(__name__)
    app.extensions.update(service=service, metrics=registry_of(service))
    app.before_request(lambda: guard.refusal(service.site))
    app.register_blueprint(routes)
    app.jinja_env.globals.update(site=service.site.name, cameras=list(service.cameras), classes=service.classes)
    return app


def _service() -> Service:
    return current_app.extensions["service"]


def _camera() -> Camera:
    return _service().cameras.get(request.args.get("camera", "")) or abort(404)


def _alert(identity: str) -> Any:
    return (_service().store.query("SELECT * FROM alerts WHERE id = ?", identity) or abort(404))[0]


def _sent(key: str) -> Any:
    """From a JSON body, which no other site's form can send."""
    if not isinstance(request.json, dict) or key not in request.json:
        raise UserError(f"`{key}` is missing")
    return request.json[key]


def _utc(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).strftime("%Y-%m-%dT%H:%M:%S")
    except ValueError, OverflowError:
        raise UserError("A time is written as 2027-01-31T18:00") from None


@routes.after_app_request
def add_headers(response: Response) -> Response:
    response.headers.update(guard.HEADERS)
    return response


@routes.app_context_processor
def alerts_so_far() -> dict:
    return dict(alert_count=_service().store.alert_count)


@routes.app_errorhandler(UserError)
def explain_mistake(error: UserError) -> Response:
    return Response(str(error), 400, mimetype="text/plain")


@routes.app_errorhandler(OSError)
def explain_failed_write(error: OSError) -> Response:
    return Response(f"Not saved: {error.strerror}", 507, mimetype="text/plain")


@routes.get("/")
def live() -> str:
    return render_template("live.html")


@routes.get("/picture")
def picture() -> Response:
    result = _camera().latest
    if result is None:
        abort(404)
    image = _LIVE_VIEW.scale(result.frame.image)
    captions = [f"{_service().classes[label]} {score:.2f}" for label, score in zip(result.labels, result.scores)]
    boxes = result.boxes * image.shape[1] / result.frame.image.shape[1]
    drawn = draw(image, boxes, result.labels.tolist(), captions)
    return Response(jpeg(drawn), headers={"Cache-Control": "no-store"}, mimetype="image/jpeg")


@routes.route("/regions", methods=["GET", "PUT"])
def regions() -> dict:
    drawn = _camera().regions
    if request.method == "PUT":
        drawn.replace(Regions(checked_polygons(_sent("zones")), checked_polygons(_sent("masks"))))
    return asdict(drawn.current)


@routes.get("/alerts")
def alerts() -> str:
    service, asked = _service(), {key: value for key, value in request.args.items() if value}
    filters: dict[str, tuple] = dict(
        camera=("camera = ?", str),
        label=("label = ?", str),
        since=("time >= ?", _utc),
        until=("time < ?", _utc),
        before=("track_id < CAST(? AS INTEGER)", str),
    )
    asked = {key: value for key, value in asked.items() if key in filters}
    where = " AND ".join(filters[key][0] for key in asked) or "TRUE"
    values = [filters[key][1](value) for key, value in asked.items()]
    rows = service.store.query(
        f"SELECT * FROM alerts WHERE {where} ORDER BY track_id DESC LIMIT ?", *values, PAGE_LENGTH + 1
    )
    shown = [
        dict(
            json.loads(row["body"]),
            **{key: row[key] for key in ("label", "open", "mark")},
            **{kind: service.media.path(kind, row["id"]).exists() for kind in ("picture", "clip")},
        )
        for row in rows[:PAGE_LENGTH]
    ]
    older = {**asked, "before": shown[-1]["track_id"]} if len(rows) > PAGE_LENGTH else None
    return render_template("alerts.html", alerts=shown, asked=asked, older=older)


@routes.get("/alerts/<identity>/<any(picture, clip):kind>")
def media(identity: str, kind: str) -> Response:
    path = _service().media.path(kind, _alert(identity)["id"])
    return send_file(path.absolute()) if path.exists() else abort(404)


@routes.put("/alerts/<identity>/mark")
def mark(identity: str) -> dict:
    service, row, verdict = _service(), _alert(identity), _sent("mark")
    if verdict is None:
        service.marks.remove(row["id"])
    elif verdict == FALSE or verdict in service.classes:
        earlier = service.store.query("SELECT count(*) FROM alerts WHERE mark = ?", verdict)[0][0]
        service.marks.put(json.loads(row["body"]), service.media.path("frame", row["id"]), verdict or None, earlier)
    else:
        raise UserError(f"The classes are {', '.join(service.classes)}")
    service.store.change("UPDATE alerts SET mark = ? WHERE id = ?", verdict, row["id"])
    return dict(mark=verdict)


@routes.get("/health")
def health() -> tuple[dict, int]:
    state = _service().health()
    return state, 503 if state["status"] == "down" else 200


@routes.get("/metrics")
def metrics() -> Response:
    return Response(generate_latest(current_app.extensions["metrics"]), content_type=CONTENT_TYPE_LATEST)

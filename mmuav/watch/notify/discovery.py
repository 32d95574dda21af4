"""What Home Assistant needs to show each camera without being configured."""

import json

from mmuav import __version__
from mmuav.watch.site import slug

_ALERT_SECONDS = 30  # for which the sensor stays on


def discovery_messages(site: str, root: str, camera: str) -> dict[str, str]:
    """By topic: a sensor that comes on with each alert, and one for the camera's connection."""
    device, topic = f"mmuav_{slug(site)}_{slug(camera)}", f"{root}/{slug(camera)}"
    sensors: dict[str, dict] = dict(
        alert=dict(
            name="Alert",
            device_class="occupancy",
            state_topic=f"{topic}/alert",
            json_attributes_topic=f"{topic}/alert",
            value_template="ON",
            off_delay=_ALERT_SECONDS,
        ),
        connection=dict(
            name="Connection",
            device_class="connectivity",
            state_topic=f"{topic}/status",
            payload_on="up",
            payload_off="down",
        ),
    )
    shared = dict(
        availability_topic=f"{root}/status",
        device=dict(identifiers=[device], name=camera, manufacturer="mmuav", sw_version=__version__),
    )
    return {
        f"homeassistant/binary_sensor/{device}/{key}/config": json.dumps(
            dict(unique_id=f"{device}_{key}", **sensor, **shared)
        )
        for key, sensor in sensors.items()
    }

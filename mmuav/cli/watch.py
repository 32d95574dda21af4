"""Watch a site's cameras around the clock: alerts, clips, notifications and a page."""

import argparse
import logging
import time
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", type=Path, metavar="SITE.yaml", help="names the cameras and the folder for records")


def run(args: argparse.Namespace) -> None:
    from mmuav.interrupts import deferred_signals
    from mmuav.watch.page.app import create_app
    from mmuav.watch.page.server import listening_socket, serving
    from mmuav.watch.service import Service, site_detector
    from mmuav.watch.site import read_site

    site = read_site(args.site)
    log = logging.getLogger("mmuav.watch")
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler()]
    log.propagate = False
    with deferred_signals() as signals, listening_socket(site) as listener:
        detector = site_detector(site)
        with Service(site, detector) as service, serving(create_app(service), listener) as address:
            log.info(
                "Watching on %s. The page is at %s, and records go to %s", detector.backend.name, address, site.out
            )
            while not signals:
                time.sleep(0.1)

"""Every adaptation of upstream to today's Python and torch, one file a gap. Nothing else patches anything."""

import functools


@functools.cache
def adapt_upstream() -> None:
    from mmuav.compat import config_bases, find_loader, mmcv_ops, runner_type

    find_loader.restore_find_loader()
    mmcv_ops.supply_extension()
    config_bases.find_packages_without_setuptools()
    runner_type.honour_runner_type()

"""MMDeploy's rewriters `exec` an import and then `eval` its name. Since PEP 667, that name is gone by then."""

import sys


def _exec_in_caller(source: str) -> None:
    caller = sys._getframe(1)
    exec(source, caller.f_globals, caller.f_locals)


def keep_executed_imports() -> None:
    from mmdeploy.core.rewriters import function_rewriter, rewriter_utils

    function_rewriter.exec = rewriter_utils.exec = _exec_in_caller

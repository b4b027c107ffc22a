import os
import signal


def main() -> None:
    # Until a command listens for itself, there is nothing to save, and no traceback to show.
    signal.signal(signal.SIGINT, lambda *_: os._exit(128 + signal.SIGINT))
    if shell := os.environ.get("_EVORUN_COMPLETE", "").removeprefix("complete_"):
        from evorun.cli.completion import answer

        if answer(shell):
            return
    from evorun.cli import app

    app.main()


if __name__ == "__main__":
    main()

"""Points redis-py's bf() and cf() helpers at IBF.* and ICF.*."""

from typing import Any


def use_second_names(client: Any) -> None:
    """Call it on a client, and on each pipeline, before bf() or cf()."""
    send = client.execute_command

    def execute_command(name: str, *args: Any, **options: Any) -> Any:
        if name.startswith(("BF.", "CF.")):
            if name in client.response_callbacks:
                client.set_response_callback(
                    f"I{name}", client.response_callbacks[name]
                )
            name = f"I{name}"
        return send(name, *args, **options)

    client.execute_command = execute_command

"""A webhook receiver for one door. It prints where a real controller would close a relay.

    pip install standardwebhooks
    WEBHOOK_SECRET=whsec_... python door_controller.py front 9000

It listens on this machine only, unless an address follows the port.
"""

import os
import sys
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

_MOST_BYTES = 65_536


class Controller(BaseHTTPRequestHandler):
    timeout = 5
    door = ""
    verifier: Webhook
    last_event_id = 0

    def do_POST(self) -> None:
        try:
            body = self.rfile.read(min(abs(int(self.headers.get("content-length", 0))), _MOST_BYTES))
            event = self.verifier.verify(body, dict(self.headers))
        except (WebhookVerificationError, ValueError):
            self.send_error(401)
            return
        data = event["data"]
        if (
            event["type"] == "access.granted"
            and data["door"] == self.door
            and datetime.now(UTC) < datetime.fromisoformat(data["expires_at"])
            and data["event_id"] != Controller.last_event_id  # a retry, after our answer was lost
        ):
            Controller.last_event_id = data["event_id"]
            print(f"Unlocking {self.door} for {data['subject_id']}", flush=True)
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    door, port, host, *_ = *sys.argv[1:], "127.0.0.1"
    Controller.door, Controller.verifier = door, Webhook(os.environ["WEBHOOK_SECRET"])
    ThreadingHTTPServer((host, int(port)), Controller).serve_forever()

"""A mail server and a webhook that keep what they are sent."""

import email
import email.policy
import json
import socket
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

from aiosmtpd.controller import Controller

ALERTS = {"email_to": ["on-call@example.org"], "email_from": "airflow@example.org", "webhook": True}


@contextmanager
def inbox(address="127.0.0.1"):
    mails, posts = [], []

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
            mails.append(f"{mail['Subject']}\n{mail.get_body().get_content()}")
            return "250 OK"

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(200)
            self.end_headers()

    with socket.create_server((address, 0)) as free:
        port = free.getsockname()[1]
    (smtp := Controller(Mailbox(), address, port, server_hostname="test")).start()
    with ThreadingHTTPServer((address, 0), Webhook) as web:
        Thread(target=web.serve_forever, daemon=True).start()
        try:
            yield SimpleNamespace(
                mails=mails,
                posts=posts,
                smtp=f"smtp://{address}:{port}?disable_ssl=true&disable_tls=true",
                webhook=f"http://{address}:{web.server_port}/a-secret-path",
            )
        finally:
            web.shutdown()
            smtp.stop()

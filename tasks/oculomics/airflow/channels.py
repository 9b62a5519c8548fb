"""Sending an alert by email or to a webhook."""

import html
import json
import logging
import os
import urllib.request
from dataclasses import dataclass
from urllib.parse import quote

from airflow.sdk import conf

from oculomics.airflow.deployment import WEBHOOK_VARIABLE, Alerts
from oculomics.errors import SetupError

MAX_CHARACTERS = 3_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alert:
    """What happened, in words that name no participant."""

    subject: str
    body: str
    link: str


def link_to(dag_id: str, run_id: str, task_id: str | None = None) -> str:
    """A task's log, or a run's page."""
    base = conf.get("api", "base_url", fallback=None) or "http://localhost:8080"
    run = f"{base.rstrip('/')}/dags/{dag_id}/runs/{quote(run_id, safe='')}"
    return f"{run}/tasks/{task_id}" if task_id else run


def channels(options: Alerts) -> list[str]:
    """Those that are set up."""
    return ["email"] * bool(options.email_to) + ["webhook"] * options.webhook or ["log"]


def send(alert: Alert, channel: str, options: Alerts) -> None:
    """Once, to one channel. Text is escaped, as a column's name could pass for markup."""
    subject = " ".join(f"[oculomics] {alert.subject}".split())
    body = alert.body[:MAX_CHARACTERS] + " ..." * (len(alert.body) > MAX_CHARACTERS)
    log.info("%s\n%s\n%s", subject, body, alert.link)
    if channel == "email":
        from airflow.providers.smtp.hooks.smtp import SmtpHook

        link = html.escape(alert.link)
        with SmtpHook(options.smtp_connection) as server:
            server.send_email_smtp(
                to=options.email_to,
                from_email=options.email_from,
                subject=subject,
                html_content=f'<pre style="white-space: pre-wrap">{html.escape(body)}</pre>'
                f'<p>Log: <a href="{link}">{link}</a></p>',
            )
    elif channel == "webhook":
        text = html.escape(f"{subject}\n{body}\nLog: {alert.link}", quote=False)
        _post(json.dumps({"text": text}).encode())


def _post(content: bytes) -> None:
    try:
        url, headers = os.environ[WEBHOOK_VARIABLE].strip(), {"Content-Type": "application/json"}
        urllib.request.urlopen(urllib.request.Request(url, content, headers), timeout=30).close()
    except Exception as error:  # Its message may quote the URL, which is a secret.
        cause = getattr(error, "code", type(error).__name__)
        raise SetupError(f"The webhook in {WEBHOOK_VARIABLE} took no alert ({cause}).") from None

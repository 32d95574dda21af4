"""Against Mosquitto and a real HTTP server."""

import base64
import json
import threading
import time
from contextlib import closing

import pytest
from helpers import write_video
from watch.rig import BOX, ENCODED, PASSWORD, Subscriber, Webhook, free_port, records, scene, service_of, until

from mmuav.watch.notify import outbox
from mmuav.watch.store import new_event


@pytest.fixture(scope="module")
def cameras(tmp_path_factory):
    """Two minutes of empty sky."""
    return dict(gate=write_video(tmp_path_factory.mktemp("sky") / "sky.mp4", [scene(size=(32, 32))] * 3600))


def raise_alert(service):
    alert = new_event("alert", "gate", track_id=service.store.new_track_id(), label="drone")
    service.alerts.publish(alert)
    return alert


def test_an_alert_in_a_broker_restart_comes_afterwards(cameras, broker, subscriber):
    with service_of(cameras, mqtt=broker.url, name="yard") as service:
        until(lambda: subscriber.heard("mmuav/yard/gate/status") == ["up"])
        subscriber.close()
        broker.kill()
        until(lambda: "mqtt: " in str(service.health()["problems"]))
        alert = raise_alert(service)
    broker.start()
    keys = dict(mqtt=broker.url, name="yard", timers=dict(resubscribe=0.5))
    with closing(Subscriber(broker.port)) as back, service_of(cameras, **keys) as service:
        until(lambda: back.heard("mmuav/yard/gate/alert") and not service.outboxes[0])
        broker.kill()
        until(lambda: service.broker.fault)
        second = raise_alert(service)
        ready = threading.Event()  # on a busy machine, a subscriber may need more than any fixed time
        send = service.outboxes[0]._send
        service.outboxes[0]._send = lambda event: ready.wait(60) and send(event)
        restarted = time.monotonic()
        broker.start()
        until(lambda: len(back.subscriptions) == 2)
        ready.set()
        until(lambda: len(back.heard("mmuav/yard/gate/alert")) == 2)
        assert time.monotonic() - restarted >= service.site.timers.resubscribe
        assert [json.loads(text) for text in back.heard("mmuav/yard/gate/alert")] == [alert, second]
        with closing(Subscriber(broker.port)) as late:
            until(lambda: len({message.topic for message in late.messages if message.retain}) == 4)
            assert late.heard("mmuav/yard/status") == ["online"] and not late.heard("mmuav/yard/gate/alert")
            sensor = json.loads(late.heard("homeassistant/binary_sensor/mmuav_yard_gate/alert/config")[0])
            assert (sensor["state_topic"], sensor["availability_topic"]) == (
                "mmuav/yard/gate/alert",
                "mmuav/yard/status",
            )
    with closing(Subscriber(broker.port)) as last:
        until(lambda: last.heard("mmuav/yard/status")[-1:] == ["offline"])


def test_events_that_waited_for_the_broker_keep_their_order(cameras, broker, subscriber, monkeypatch):
    monkeypatch.setattr(outbox, "_HEAD_START", 0)
    away = service_of(cameras, mqtt=broker.url, name="yard")
    alerts = [raise_alert(away) for _ in range(40)]
    away.store.close()
    with service_of(cameras, mqtt=broker.url, name="yard"):
        until(lambda: len(subscriber.heard("mmuav/yard/gate/alert")) >= len(alerts))
    assert [json.loads(text) for text in subscriber.heard("mmuav/yard/gate/alert")] == alerts


def test_two_instances_share_a_broker(cameras, broker, subscriber):
    with service_of(cameras, mqtt=broker.url, out="a") as one, service_of(cameras, mqtt=broker.url, out="b") as other:
        for service in (one, other, one, other):
            alert = json.dumps(raise_alert(service))
            until(lambda: alert in subscriber.heard(f"{service.broker.root}/gate/alert"))  # noqa: B023
        assert one.broker.root != other.broker.root
        assert [subscriber.heard(f"{service.broker.root}/status") for service in (one, other)] == [["online"]] * 2


def test_a_slow_webhook_holds_up_nothing(webhook, broker, subscriber, tmp_path):
    released = threading.Event()
    webhook.answer = lambda event: released.wait(60) and 200
    video = write_video(tmp_path / "two.mp4", [scene(BOX, [200, 150, 212, 160])] * 60)
    with service_of(dict(gate=video), webhook=webhook.url, mqtt=broker.url, name="yard") as service:
        until(lambda: len(webhook.got("alert")) >= 2 and len(subscriber.heard("mmuav/yard/gate/alert")) >= 2)
        seen = service.cameras["gate"].analysed.total
        until(lambda: service.cameras["gate"].analysed.total > seen + 3)
        assert len(service.outboxes[0]) >= 2
        released.set()
    assert all(alert in webhook.posts for alert in records("out")[:2])


@pytest.mark.parametrize("status", [500, 302])
def test_retries_are_bounded_and_do_not_block_the_next_event(cameras, webhook, status):
    webhook.answer = lambda event: status if event["track_id"] == 1 else 200
    with service_of(cameras, webhook=webhook.url, timers=dict(retry=0.0005)) as service:
        refused, taken = raise_alert(service), raise_alert(service)
        until(lambda: not service.outboxes[0])
        assert (webhook.posts.count(refused), webhook.posts.count(taken)) == (outbox.ATTEMPTS, 1)
        assert service.outboxes[0].given_up == 1 and not service.store.queued("webhook")


def test_a_webhook_that_was_away_gets_the_wanted_events_and_its_login(cameras, caplog):
    port = free_port()
    url = f"http://me:{ENCODED}@127.0.0.1:{port}/hooks/s3cret"
    with service_of(cameras, webhook=url, webhook_events=["alert"]) as service:
        service.alerts.publish(new_event("down", "other"))
        alerts = [raise_alert(service) for _ in range(5)]
        until(lambda: "cannot be reached" in str(service.health()["problems"]))
        assert "s3cret" not in str(service.health()) + caplog.text
        with closing(Webhook(port)) as webhook:
            until(lambda: not service.outboxes[0])
    assert sorted(webhook.posts, key=lambda alert: alert["track_id"]) == alerts
    assert base64.b64decode(webhook.logins[0].split()[1]).decode() == f"me:{PASSWORD}"

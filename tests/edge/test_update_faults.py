"""Real processes: whatever befalls an update, the camera has a working model."""

import json
import signal

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from edge.relay import Call, drop
from edge.toys import brittle, darkening
from PIL import Image
from servers import wait_for

from unrain.protocol import HEARTBEAT, Orders, Release, SignedRelease, digest_of

MODELS = "/v1/models"


def no_orders(call):
    """The hub hears the edge, but what it orders in return is held back, so that the edge is seen to cope alone."""
    call.forward()
    call.answer(Orders().model_dump_json().encode())


def installed(site):
    return sorted(path.name for path in (site.data / "models").iterdir())


def test_kill_in_each_state_of_an_update(site, tmp_path):
    rules = site.relay.rules
    with site.edge():
        site.runs(site.release(darkening(tmp_path / "a.onnx", 1)))
        site.runs(site.release(darkening(tmp_path / "b.onnx", 2)))
    state = site.data / "models/releases.json"
    state.write_text(json.dumps(json.loads(state.read_text()) | {"trial": None}))  # as ten minutes later
    site.release(darkening(tmp_path / "c.onnx", 3))

    def half_then_kill(call):
        model = call.forward().content
        call.answer(model[: len(model) // 2], length=len(model))
        site.killer(call)

    def killed(running, die_at=(), **more_rules):
        rules.clear()
        rules["/"] = drop
        with site.edge(die_at):
            assert site.darkening() == running
            site.arm()
            rules.update(more_rules)
            del rules["/"]
            site.dies()

    killed(2, **{MODELS: half_then_kill})  # downloading
    killed(2, ("os.rename", "release-3.onnx"))  # installing
    killed(2, ("subprocess.Popen", "selftest"))  # installed, and not tested
    killed(2, ("os.rename", "releases.json"))  # tested, and about to switch
    killed(2, ("os.remove", "release-1.onnx"))  # switched, not reported, and about to clear up
    rules.clear()
    with site.edge():
        assert site.darkening() == 3
        wait_for(lambda: site.row()["running"] == site.row()["offered"])
        assert site.status()["model"]["failures"] == []
    assert installed(site) == ["release-2.onnx", "release-3.onnx", "releases.json"]


def test_no_frame_is_lost_in_a_switch_or_a_rollback(site, tmp_path):
    with site.edge():
        site.runs(site.release(darkening(tmp_path / "a.onnx", 2)))
        digest, results = site.release(brittle(tmp_path / "b.onnx", 7)), []

        def keep_showing():
            results.append(site.show(np.full((40, 40, 3), 100, np.uint8)))
            return site.status()["model"]["digest"] == digest

        wait_for(keep_showing, every=0.03)
        assert site.darkening() == 7
        steps = [100 - np.asarray(Image.open(result))[0, 0, 0] for result in results]
        assert steps == sorted(steps)
        assert set(steps) <= {2, 7}

        site.relay.rules[HEARTBEAT] = no_orders
        assert site.darkening(level=255) == 2  # the frame that broke the new model comes out of the old one
        assert "rolled back" in wait_for(lambda: site.row()["failure"])
        assert site.darkening() == 2


def test_kill_during_a_rollback_and_never_retry(site, tmp_path):
    orders = []

    def remember(call):
        orders.append(call.forward().content)
        call.answer(orders[-1])

    site.relay.rules[HEARTBEAT] = remember
    with site.edge(die_at=("os.rename", "releases.json")):
        site.runs(site.release(darkening(tmp_path / "a.onnx", 2)))
        digest = site.release(brittle(tmp_path / "b.onnx"))
        site.runs(digest)
        site.relay.rules[HEARTBEAT] = lambda call: call.answer(orders[-1])  # a hub that goes on ordering it
        site.arm()
        result = site.show(np.full((40, 40, 3), 255, np.uint8))
        site.dies()
    with site.edge():
        wait_for(result.exists)
        assert site.darkening() == 2
    with site.edge():
        reports = len(site.relay.seen(HEARTBEAT))
        wait_for(lambda: len(site.relay.seen(HEARTBEAT)) > reports + 3)
        assert site.darkening() == 2
    assert [failure["release"] for failure in json.loads(site.relay.seen(HEARTBEAT)[-1].body)["failures"]] == [2]
    assert len(site.relay.seen(f"{MODELS}/{digest}")) == 1


def test_a_model_under_which_the_edge_keeps_dying_is_rolled_back(site, tmp_path):
    with site.edge() as edge:
        site.runs(site.release(darkening(tmp_path / "a.onnx", 2)))
        site.runs(site.release(darkening(tmp_path / "b.onnx", 7)))
        edge.terminate()
        assert edge.wait(60) == 0  # a clean stop does not count
    site.relay.rules[HEARTBEAT] = no_orders
    for _ in range(2):
        with site.edge() as edge:
            assert site.darkening() == 7
            edge.send_signal(signal.SIGKILL)
    with site.edge():
        assert site.darkening() == 2
        assert "died 2 times" in wait_for(lambda: site.row()["failure"])


def test_tampered_cut_and_broken_models_are_refused_and_reported(site, tmp_path):
    def change_a_byte(call):
        call.answer(call.forward().content.replace(b"toy", b"yot"))

    def end_early(call):
        call.answer(call.forward().content[:-9])

    (tmp_path / "cut.onnx").write_bytes(darkening(tmp_path / "whole.onnx", 6).read_bytes()[:200])
    with site.edge():
        site.runs(site.release(darkening(tmp_path / "a.onnx", 2)))
        for model, rule, reason in [
            (darkening(tmp_path / "b.onnx", 4), change_a_byte, "does not have the signed hash"),
            (darkening(tmp_path / "c.onnx", 5), end_early, "does not have the signed hash"),
            (tmp_path / "cut.onnx", Call.pass_on, "cut short, damaged or no ONNX file"),
            (darkening(tmp_path / "d.onnx", 90), Call.pass_on, "changes a dry test picture"),
        ]:
            failures = len(site.status()["model"]["failures"])
            route = f"{MODELS}/{digest_of(model.read_bytes())}"

            def deliver(call, rule=rule):
                site.relay.rules[HEARTBEAT] = no_orders
                rule(call)

            site.relay.rules[route] = deliver
            site.release(model)
            if failures:
                del site.relay.rules[HEARTBEAT]
            site.until("model", lambda now, failures=failures: len(now["failures"]) > failures)
            assert reason in site.status()["model"]["failures"][-1]["reason"]
            wait_for(lambda reason=reason: reason in site.row()["failure"])
            assert site.darkening() == 2
            assert len(site.relay.seen(route)) == 1


def test_a_download_that_is_cut_off_is_tried_again(site, tmp_path):
    def cut_off(call):
        site.relay.rules.clear()
        model = call.forward().content
        call.answer(model[:50], length=len(model))

    site.relay.rules[MODELS] = cut_off
    with site.edge():
        assert site.runs(site.release(darkening(tmp_path / "a.onnx", 2)))["failures"] == []
    assert len(site.relay.seen(MODELS)) == 2


def test_forged_and_replayed_orders_change_nothing(site, tmp_path):
    def order(signed):
        site.relay.rules[HEARTBEAT] = lambda call: (
            call.forward(),
            call.answer(Orders(release=signed).model_dump_json().encode()),
        )

    with site.edge():
        old = darkening(tmp_path / "a.onnx", 2)
        digest = site.release(old)
        site.runs(digest)
        site.runs(site.release(darkening(tmp_path / "b.onnx", 7)))
        first = Release(edge=site.row()["id"], number=1, digest=digest, size=old.stat().st_size, version="old")
        genuine, later = SignedRelease.sign(first, site.hub.key), first.model_copy(update={"number": 99})
        for signed, reason in [
            (genuine.model_copy(update={"payload": later.model_dump_json()}), "does not bear the hub's signature"),
            (genuine, "is a replay"),
            (SignedRelease.sign(later, Ed25519PrivateKey.generate()), "does not bear the hub's signature"),
            (SignedRelease.sign(later.model_copy(update={"edge": "other"}), site.hub.key), "for another edge"),
        ]:
            order(signed)
            wait_for(lambda reason=reason: reason in site.row()["error"])
            assert site.darkening() == 7
        assert len(site.relay.seen(MODELS)) == 2
        site.relay.rules.clear()
        site.runs(site.release(darkening(tmp_path / "c.onnx", 3)))  # the forged number 99 has not blocked number 3

import random
import statistics
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from service.support import command, metric, photo

REQUESTS, ROUND = 10_000, 500


def mixed_request(seed):
    """A request, mostly of a size not seen before, and the status that it should get."""
    choose = random.Random(seed)
    size = choose.randint(1, 320), choose.randint(1, 240)
    data = photo(
        choose.choice(["JPEG", "JPEG", "PNG", "WEBP", "TIFF", "BMP"]), (1280, 720) if seed % 100 == 0 else size
    )
    params = {"model": choose.choice(["quality", "fast"]), "output": choose.choice(["picture", "picture", "mask"])}
    return choose.choice(
        [
            *[({"content": data, "params": params}, 200)] * 6,
            *[({"files": {"file": data}, "data": params}, 200)] * 3,
            ({"content": b"junk" + data}, 422),
            ({"content": photo("JPEG")[:2000]}, 422),
            ({"content": data, "params": {"model": str(seed)}}, 422),
            ({"content": bytes(4_000_001)}, 413),
        ]
    )


@pytest.mark.soak
def test_memory_stays_flat_over_mixed_requests():
    with command("--max-megabytes", 4) as (_, client), ThreadPoolExecutor(6) as pool:

        def send(seed):
            request, expected = mixed_request(seed)
            response = client.post("/v1/derain", **request)
            assert response.status_code == expected, response.text
            return expected

        statuses, megabytes = Counter(), []
        for first in range(0, REQUESTS, ROUND):
            statuses.update(pool.map(send, range(first, first + ROUND)))
            megabytes.append(round(metric(client, "process_resident_memory_bytes") / 1e6))
        print(f"\n{dict(statuses)}; MB after each {ROUND} requests: {megabytes}")
        # The allocator's pools fill during the first half. After it, 10 % is about 5 kB a request.
        assert statistics.median(megabytes[-3:]) <= 1.1 * statistics.median(megabytes[8:11])
        assert metric(client, "process_open_fds") < 40
        assert metric(client, "unrain_requests_held") == 0

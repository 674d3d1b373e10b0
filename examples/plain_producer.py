"""One round with no fedstream library: three clients' updates go in, their weighted mean comes out.

Start a cluster with `local-cluster/fedstream up`, then:

    pip install confluent-kafka safetensors numpy
    python examples/plain_producer.py localhost:9092
"""

import hashlib
import json
import sys
import uuid

import numpy as np
from confluent_kafka import Consumer, KafkaException, Producer
from safetensors.numpy import load, save

Headers = dict[str, str | bytes | None]

JSON_HEADERS: Headers = {"content-type": "application/json"}
# Client id, weight (usually its number of training examples), and the values of its tensor "w".
UPDATES = [("site-a", 10, [1, 2, 3]), ("site-b", 30, [5, 6, 7]), ("site-c", 40, [2, 0, -2])]
START = {"tensors": [{"name": "w", "dtype": "float32", "shape": [3]}], "rule": {"mean": {}}}


def send_round(bootstrap: str, task: str) -> None:
    producer = Producer({"bootstrap.servers": bootstrap})

    def command(**kind: object) -> None:
        value = json.dumps({"task": task, "round": 1, **kind})
        producer.produce("fedstream.commands", key=task, value=value, headers=JSON_HEADERS)

    command(start=START)
    for client, weight, values in UPDATES:
        update = save({"w": np.array(values, np.float32)})
        headers: Headers = {"task": task, "round": "1", "weight": str(weight)}
        producer.produce("fedstream.updates", key=client, value=update, headers=headers)
    producer.flush()  # What Kafka has acknowledged before Complete is judged in the round.
    command(complete={})
    producer.flush()


def read_result(bootstrap: str, task: str, timeout_seconds: float = 60) -> bytes:
    """Joins the chunks of round 1's model. They may repeat, and come in any order."""
    settings = {"group.id": str(uuid.uuid4()), "auto.offset.reset": "earliest"}
    chunks: dict[int, bytes] = {}
    with Consumer({"bootstrap.servers": bootstrap, **settings}) as consumer:
        consumer.subscribe(["fedstream.results"])
        while (record := consumer.poll(timeout_seconds)) is not None:
            if record.error():
                raise KafkaException(record.error())
            raw_headers = dict(record.headers() or [])
            headers = {k: v.decode() for k, v in raw_headers.items() if isinstance(v, bytes)}
            if (headers["task"], headers.get("round"), headers["type"]) != (task, "1", "model"):
                continue
            index, count = map(int, headers["chunk"].split("/"))
            chunks[index] = record.value() or b""
            if len(chunks) == count:
                result = b"".join(chunks[i] for i in range(count))
                if hashlib.sha256(result).hexdigest() != headers["sha256"]:
                    raise ValueError("the result does not match its sha256 header")
                return result
    raise TimeoutError(f"no result for {task}; if the round aborted, fedstream.events says why")


if __name__ == "__main__":
    bootstrap = sys.argv[1] if len(sys.argv) > 1 else "localhost:9092"
    task = f"example-{uuid.uuid4()}"
    send_round(bootstrap, task)
    print(load(read_result(bootstrap, task))["w"].tolist())

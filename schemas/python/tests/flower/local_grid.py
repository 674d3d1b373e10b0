"""A Grid that calls a ClientApp in this process. Messages pass through Flower's serialisation."""

from types import SimpleNamespace

from flwr.app import Context, Error, Message, RecordDict
from flwr.common.constant import SUPERLINK_NODE_ID, ErrorCode
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.serverapp import Grid

try:
    from flwr.supercore.run import Run
    from flwr.supercore.task_identity import TaskIdentity
except ImportError:  # The oldest Flower that we support.
    from flwr.common.typing import Run

    TaskIdentity = SimpleNamespace()

# Half of Flower's node ids do not fit a signed 64-bit integer.
NODES = (2**63 + 11, 22, 33)


class Crash(BaseException):
    """Ends the ServerApp, and is no client's failure."""


def copied(message):
    return message_from_proto(message_to_proto(message))


class LocalGrid(Grid):
    def __init__(self, app, nodes=NODES, run_config=None, node_config=None, node_configs=None):
        self.app = app
        self.nodes = list(nodes)
        self.node_config = node_config or {}
        self.node_configs = node_configs or [{}] * len(self.nodes)  # What each has of its own.
        self.instructions = []
        self.replies = []
        self._run = Run.create_empty(run_id=7)
        self._run.override_config = run_config or {}
        TaskIdentity.task_id, TaskIdentity.run_id, TaskIdentity.node_id = 1, 7, SUPERLINK_NODE_ID

    @property
    def run(self):
        return self._run

    def get_node_ids(self):
        return self.nodes

    def send_and_receive(self, messages, *, timeout=None):
        in_order = sorted(messages, key=lambda m: self.nodes.index(m.metadata.dst_node_id))
        replies = [reply for message in in_order if (reply := self.exchange(message)) is not None]
        self.replies += map(copied, replies)  # The legacy server empties the records that it reads.
        return replies

    def exchange(self, message):
        message.metadata.__dict__["_message_id"] = message.object_id
        self.instructions.append(copied(message))  # Flower reuses one config for every round.
        node = message.metadata.dst_node_id
        site = self.nodes.index(node)
        node_config = {"partition-id": site, **self.node_config, **self.node_configs[site]}
        context = Context(self.run.run_id, node, node_config, RecordDict(), {})
        try:
            return copied(self.app(copied(message), context))
        except Exception as error:
            failure = Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION, str(error))
            return Message(failure, reply_to=message)

    def asked(self, message_type="train"):
        return [m for m in self.instructions if m.metadata.message_type == message_type]

    def tensors_received(self):
        contents = [reply.content for reply in self.replies if reply.has_content()]
        return sum(len(record) for c in contents for record in c.array_records.values())

    def unused(self, *args, **kwargs):
        raise NotImplementedError

    set_run = create_message = push_messages = pull_messages = unused

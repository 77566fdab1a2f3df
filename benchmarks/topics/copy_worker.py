"""The floor: an exactly-once loop that moves whole batches from topic to topic, and reads no value.

python copy_worker.py SERVERS SOURCE SINK. Client properties come from the environment.
"""

import sys

from stream_scale.kafka.clients.connection import Connection
from stream_scale.kafka.clients.protocol import Outgoing
from stream_scale.kafka.commit import Committer

TRANSACTION_POLLS = 8


def copy(servers: str, source: str, sink: str) -> None:
    with Connection("kafka-python").open(servers) as client:
        member, committer = client.member(source, sink), Committer(client, sink)
        while not member.assignment().settled:
            member.poll(1, 0.1)
        member.start(dict.fromkeys(member.assignment().partitions, 0))
        finish = None
        while True:
            polled = [part for _ in range(TRANSACTION_POLLS) for part in member.poll(1 << 20, 0.01)]
            outgoing = [Outgoing(sink, part.partition, part) for part in polled]
            offsets = {part.partition: member.position(part.partition) for part in polled}
            if finish:
                finish()
            finish = committer.start(outgoing, source, offsets, member.membership())


if __name__ == "__main__":
    copy(*sys.argv[1:])

"""How long brokers took to write a transaction's markers, from the coordinators' own log."""

import struct

_DECIDED, _COMPLETE = (2, 3), (4, 5)  # To commit, and to abort.
_VALUE = struct.Struct(">hqhib")  # The version, producer, epoch, timeout and state.


def longest_marker_wait(topics, prefix, since):
    """The most seconds from the decision on a transaction to its last marker, for ids like this.

    No client can shorten that wait, and no read_committed reader can pass the transaction in it.
    """
    decided, longest = {}, 0
    for record in topics.stream("__transaction_state"):
        name, moment = record.key()[4:].decode(), record.timestamp()[1] / 1000
        state = _VALUE.unpack_from(record.value())[-1]
        if state in _DECIDED and name.startswith(prefix):
            decided.setdefault(name, moment)
        elif state in _COMPLETE and (began := decided.pop(name, None)) and moment >= since:
            longest = max(longest, moment - began)
    return longest

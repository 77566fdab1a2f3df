"""Kafka's record batches (message format 2), read and written with no object for a record.

A batch is a header of 61 bytes and then its records, which may be compressed as one. A record is
its length, a spare byte, its time and offset as differences from the batch's, its key, its value
and its headers. The numbers in a batch's header are big-endian, and those in a record are varints.
"""

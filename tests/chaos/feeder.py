"""Feeds the source topic from a process of its own, so that it never holds up the proxies."""

import multiprocessing
import os
import time

import confluent_kafka

from records import PARTITIONS, record
from support import wait_until

_TICK = 0.01  # Seconds. Far below the checkpoint interval, so that every epoch has rows of every partition.
_LEAST_PER_TICK = 2 * PARTITIONS
_TICKS_TO_CATCH_UP = 50


class Feeder:
    """Never runs dry unless it is held, and speeds up as far as it takes to follow its quota."""

    def __init__(self, bootstrap, topic):
        context = multiprocessing.get_context("spawn")
        self._quota, self._sent = context.RawValue("q"), context.RawValue("q")
        self._orders, self._obeyed = context.RawValue("q"), context.RawValue("q")  # An odd order is to hold.
        shared = (self._quota, self._sent, self._orders, self._obeyed)
        self._process = context.Process(target=_feed, args=(bootstrap, topic, os.getpid(), *shared), daemon=True)
        self._process.start()
        self.raise_quota(PARTITIONS)
        self.hold()  # A producer takes a second or two to deliver its first record.
        self.resume()

    @property
    def sent(self):
        assert self._process.is_alive(), "the feeder failed"
        return self._sent.value

    def raise_quota(self, rows):
        self._quota.value = rows

    def hold(self):
        """Waits until the broker has the whole quota, and returns how many records it has."""
        wait_until(lambda: self.sent >= self._quota.value, "the feeder to reach its quota", 600)
        self._orders.value += 1
        wait_until(lambda: self._obeyed.value == self._orders.value, "the broker to take all records")
        return self.sent

    def resume(self):
        self._orders.value += 1

    def close(self):
        self._process.kill()
        self._process.join()


def _feed(bootstrap, topic, parent, quota, sent, orders, obeyed):
    def fail(error, _message):
        raise confluent_kafka.KafkaException(error)

    settings = {
        "bootstrap.servers": bootstrap,
        "enable.idempotence": True,  # With no timeout, this takes each record through a broker's restart once.
        "message.timeout.ms": 0,
        "linger.ms": 10,
        "queue.buffering.max.messages": 0,
        "reconnect.backoff.max.ms": 200,
        "delivery.report.only.error": True,
        "on_delivery": fail,
        "log_level": 0,
    }
    producer = confluent_kafka.Producer(settings)
    while os.getppid() == parent:
        if (order := orders.value) % 2:
            if producer.flush(1) == 0:
                obeyed.value = order
        else:
            first = sent.value
            end = first + max(_LEAST_PER_TICK, (quota.value - first) // _TICKS_TO_CATCH_UP)
            for number in range(first, end):
                producer.produce(topic, record(number), None, number % PARTITIONS)
            sent.value = end
            producer.poll(0)
        time.sleep(_TICK)

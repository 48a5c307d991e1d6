"""Which worker holds each home. Arithmetic only."""

from collections.abc import Iterable, Mapping


def settle(owners: Mapping[int, str], homes: Iterable[int], threads: Mapping[str, int]) -> dict[int, str]:
    """Give these homes, and those in `owners`, to workers in proportion to their threads, moving the fewest."""
    held: dict[str, list[int]] = {address: [] for address in sorted(threads)}
    homeless = []
    for home in sorted({*owners, *homes}):
        if owners.get(home) in held:
            held[owners[home]].append(home)
        else:
            homeless.append(home)

    def load(address: str) -> float:
        return len(held[address]) / threads[address]

    def load_with_one_more(address: str) -> float:
        return (len(held[address]) + 1) / threads[address]

    for home in homeless:
        held[min(held, key=load_with_one_more)].append(home)
    while True:
        giver = max(held, key=load)
        taker = min(held, key=load_with_one_more)
        if load_with_one_more(taker) >= load(giver):
            return {home: address for address, own in held.items() for home in own}
        held[taker].append(held[giver].pop())

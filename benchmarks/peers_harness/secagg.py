"""The settings of Flower's SecAgg+, and the note that goes with its figure."""

# As in Flower's example `flower-secure-aggregation`. It allows no fewer shares, so no fewer masks.
NUM_SHARES = 3
RECONSTRUCTION_THRESHOLD = 2
# Above every weight, and a power of two, so that the weights are quantised exactly.
MAX_WEIGHT = 128.0
# The default of 8 would clip BatchNorm's counters, which reach 1,000.
CLIPPING_RANGE = 1024.0
MODULUS_BITS = 32  # Flower's default.


def quantization_bits(clients: int) -> int:
    """As many as the sum has room for, to make up for the wide range. They cost no time."""
    return MODULUS_BITS - clients.bit_length()


def note(clients: int) -> str:
    return (
        f"SecAgg+ with num_shares={NUM_SHARES},"
        f" reconstruction_threshold={RECONSTRUCTION_THRESHOLD}, max_weight={MAX_WEIGHT:g},"
        f" clipping_range={CLIPPING_RANGE:g} and quantization_range=2^{quantization_bits(clients)};"
        " the range holds BatchNorm's counters, and accounts for most of the floats' error;"
        " counts all four stages, with the clients' quantising and masking, and Flower's protobuf"
        " messages over plain loopback TCP; does not count start-up, training, sending a model,"
        " dropouts, a SuperLink's polling and storage, or FedAvg's pass over the unmasked mean"
    )

package io.fedstream.secure;

import io.fedstream.proto.SignedMessage;
import io.fedstream.tensor.Bytes;

/** What a site or a holder sends: the value of its records, and their {@code secure} header. */
public record SecureRecord(Bytes values, SignedMessage message) {}

/** FCP's checkpoint, and its ClientMessage, which may hold one of the other formats. */
package io.fedstream.format.fcp;

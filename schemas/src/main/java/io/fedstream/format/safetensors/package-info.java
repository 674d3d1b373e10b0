/** The safetensors format. Of the other formats it imports only {@code tensorflow}. */
package io.fedstream.format.safetensors;

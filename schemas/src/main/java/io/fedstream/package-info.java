/**
 * What every package shares: the one exception, safe text, and the marks of the public API. It
 * imports only the generated messages.
 */
package io.fedstream;

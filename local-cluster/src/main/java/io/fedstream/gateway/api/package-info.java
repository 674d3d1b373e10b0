/** The routes of {@code openapi.yaml}, and what each role is shown. */
package io.fedstream.gateway.api;

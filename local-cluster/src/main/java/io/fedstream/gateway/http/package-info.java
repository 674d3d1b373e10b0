/**
 * Requests and answers on Jetty: routing, logins, waits and errors. It may import {@code access}.
 */
package io.fedstream.gateway.http;

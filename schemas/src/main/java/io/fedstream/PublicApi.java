package io.fedstream;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks a type, or a whole package, whose public members keep working in every later release,
 * except those marked {@link InternalApi}. The messages in {@code io.fedstream.proto} have the same
 * promise. Everything else is internal, even where it is public.
 */
@Documented
@Retention(RetentionPolicy.CLASS)
@Target({ElementType.TYPE, ElementType.PACKAGE})
public @interface PublicApi {}

/** The models and folders that commands read and write. It imports no command. */
package io.fedstream.cli.files;

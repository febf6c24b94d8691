// Package houserules has only tests. They keep the project to what its manual
// says: the order of imports, what a program links, and snippets that compile.
package houserules

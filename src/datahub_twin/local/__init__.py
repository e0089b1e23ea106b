"""The local catalog: a small server over SQLite that speaks enough of DataHub's API for its own clients.

Keep it no more forgiving than DataHub. Its rules come from DataHub's source, schemas and issue threads, and have not
been compared with a running server; `tests/contract` can do that. It is as strict as DataHub in these:

- Unknown aspects and fields, wrong types and malformed URNs get 422, and one refusal fails its batch. An `async`
  write that is well formed but breaks a rule gets 200 and is dropped. So is a property's value without a definition.
- A write replaces the whole aspect. An identical one makes no version, and no event except on lineage aspects.
- A hard-deleted property's name stays taken. A search with facets loses every hit of a type once one entity of it has
  a string property that is shown in search filters. That is DataHub's worst case.
- Search has case-sensitive filters, a scrambled order and a window of 10,000. It leaves out what is soft-deleted and
  older versions. A hit that the store lacks is dropped from its page, and counts in the total.
- Lineage is cached for 600 seconds, empty answers too, and no write clears it.

It differs in these:

- It has no web interface, GraphQL mutations, policies, views, rollback, write tracing, Kafka or `EntityChangeEvent`s.
- GraphQL has no schema. An unknown root field is an error, but an unknown field below it is null.
- Query text matches substrings, and nothing is ranked. The only facets are type and platform, and they ignore a
  `urn >` bound. Container and domain filters do not descend.
- Hooks and queued writes finish before the answer is sent, and timeseries can be read at once.
- It serves one request at a time. The first search that includes schema fields has to index them all, which takes
  nearly as long as writing their datasets did; name the entity type to avoid it.
"""

package sapsim

import "iter"

// Load renders the entity as an Initial Load with that many rows in a package,
// followed by the lastBatch terminator, without a subscription or a client.
// The switches that shape a package apply.
func (e *Entity) Load(packageRows int, sorted bool) iter.Seq[Package] {
	return func(yield func(Package) bool) {
		index := 0
		for rows := range e.scan(sorted, max(packageRows, 1)) {
			if !yield(e.record(envelope{kind: tableEnvelope, index: index, rows: rows})) {
				return
			}
			index++
		}
		yield(e.record(envelope{kind: elementEnvelope, index: index, last: true}))
	}
}

// Changes makes n changes as [Entity.Churn] does, but each to another key, and
// renders them as one package. They fall among all keys, or among the newest 5n.
func (e *Entity) Changes(n int, newest bool) Package {
	rows, touched := make([]change, n), map[int]bool{}
	e.server.mu.Lock()
	from := 0
	if newest {
		from = max(e.indexes-5*n, 0)
	}
	for i := range rows {
		rows[i] = e.randomChange(from, touched)
		touched[rows[i].index] = true
	}
	e.server.mu.Unlock()
	return e.record(envelope{kind: tableEnvelope, rows: rows})
}

func (e *Entity) record(p envelope) Package {
	p.entity, p.wireformat = e, formatISO
	return p.render(read(e.server, &e.server.switches))
}

package feed

import "sync"

// A cold day's segments take a pass over its files to read, and a day's erased events a pass over them all to check.
const cachedColdDays, cachedErasedDays = 16, 4

// cache keeps a few values, and forgets them all when it is full.
type cache[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

func (c *cache[K, V]) get(key K, size int, load func() (V, error)) (V, error) {
	c.mu.Lock()
	value, ok := c.values[key]
	c.mu.Unlock()
	if ok {
		return value, nil
	}
	value, err := load()
	if err != nil {
		return value, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values == nil || len(c.values) == size {
		c.values = map[K]V{}
	}
	c.values[key] = value
	return value, nil
}

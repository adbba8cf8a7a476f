// Goroutines whose stacks are moved while functions with return probes are on them.
package main

import "fmt"

//go:noinline
func descend(depth int, carried int) int {
	var padding [64]int
	padding[depth%64] = carried
	if depth == 0 {
		return carried
	}
	return descend(depth-1, carried) + 1 + padding[(depth+1)%64]
}

func main() {
	results := make(chan int)
	for i := 0; i < 4; i++ {
		go func(carried int) { results <- descend(499, carried) }(i)
	}
	fmt.Println(<-results + <-results + <-results + <-results)
}

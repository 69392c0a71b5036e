package malloc

var NewTestHeap = newTestHeap

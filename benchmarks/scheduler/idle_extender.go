// An extender that answers both verbs and does nothing: the floor for what any extender costs.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
)

type arguments struct {
	Pod       json.RawMessage
	NodeNames []string
}

type priority struct {
	Host  string
	Score int64
}

func verb(answer func([]string) any) http.HandlerFunc {
	return func(writer http.ResponseWriter, request *http.Request) {
		var given arguments
		if err := json.NewDecoder(request.Body).Decode(&given); err != nil {
			http.Error(writer, err.Error(), http.StatusBadRequest)
			return
		}
		json.NewEncoder(writer).Encode(answer(given.NodeNames))
	}
}

func main() {
	http.Handle("/filter", verb(func(names []string) any {
		return map[string][]string{"NodeNames": names}
	}))
	http.Handle("/prioritize", verb(func(names []string) any {
		scores := make([]priority, len(names))
		for index, name := range names {
			scores[index].Host = name
		}
		return scores
	}))
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}

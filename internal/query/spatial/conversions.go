package spatial

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// conversion is a function that the rewritten SQL calls. It gives what a [function] does, or an int64.
type conversion func(args []sqlite3.Value) (any, error)

// registerConversions adds the functions behind casts and typed operators. Each gives NULL if an argument is NULL.
func (s *Session) registerConversions() (err error) {
	ofOne := map[string]conversion{
		"as_real":               func(args []sqlite3.Value) (any, error) { return numberOf(args[0]) },
		"as_integer":            rounded(math.Round),
		"satchel_round_to_even": rounded(math.RoundToEven),
		"satchel_number":        exactNumber,
		"as_text":               plainText,
		"satchel_truth_text":    func(args []sqlite3.Value) (any, error) { return strconv.FormatBool(args[0].Bool()), nil },
		"lower":                 func(args []sqlite3.Value) (any, error) { return strings.ToLower(args[0].Text()), nil },
		"upper":                 func(args []sqlite3.Value) (any, error) { return strings.ToUpper(args[0].Text()), nil },
		"satchel_time_key":      func(args []sqlite3.Value) (any, error) { return s.timeKey(args[0].Text()), nil },
		"satchel_time_text":     s.timeText,
		"as_date":               s.addDays,
	}
	ofTwo := map[string]conversion{"satchel_add_days": s.addDays, "satchel_days_between": s.daysBetween}
	for count, functions := range []map[string]conversion{1: ofOne, 2: ofTwo} {
		for name, fn := range functions {
			err = errors.Join(err, s.conn.CreateFunction(name, count, sqlite3.DETERMINISTIC|sqlite3.INNOCUOUS, fn.run))
		}
	}
	return err
}

func (fn conversion) run(ctx sqlite3.Context, args ...sqlite3.Value) {
	for _, arg := range args {
		if arg.Type() == sqlite3.NULL {
			return
		}
	}
	result, err := fn(args)
	if err != nil {
		ctx.ResultError(errors.New(err.Error()))
		return
	}
	give(ctx, result)
}

func numberOf(v sqlite3.Value) (float64, error) {
	if kind := v.NumericType(); kind == sqlite3.BLOB {
		return 0, refuse("a geometry or a blob is used as a number")
	} else if kind == sqlite3.TEXT {
		const text = "%.50q is used as a number, and is none; for times, write datetime(t, '-7 days') or julianday(a) - julianday(b)"
		return 0, refuse(text, v.Text())
	}
	return v.Float(), nil
}

func exactNumber(args []sqlite3.Value) (any, error) {
	if args[0].NumericType() == sqlite3.INTEGER {
		return args[0].Int64(), nil
	}
	return numberOf(args[0])
}

func rounded(round func(float64) float64) conversion {
	return func(args []sqlite3.Value) (any, error) {
		n, err := exactNumber(args)
		f, isFloat := n.(float64)
		switch {
		case err != nil || !isFloat:
			return n, err
		case math.Abs(f) >= math.MaxInt64:
			return nil, refuse("%g is too large for an integer", f)
		}
		return int64(round(f)), nil
	}
}

func plainText(args []sqlite3.Value) (any, error) {
	if args[0].Type() != sqlite3.FLOAT {
		return args[0].Text(), nil
	}
	f := args[0].Float()
	if f != 0 && (math.Abs(f) < 1e-4 || math.Abs(f) >= 1e15) {
		return strconv.FormatFloat(f, 'e', -1, 64), nil
	}
	return strconv.FormatFloat(f, 'f', -1, 64), nil
}

func (s *Session) timeText(args []sqlite3.Value) (any, error) {
	m, ok := s.moment(args[0].Text())
	if !ok || len(args[0].Text()) == len(time.DateOnly) {
		return args[0].Text(), nil
	}
	return m.wall.Format("2006-01-02 15:04:05.999999"), nil
}

// addDays gives the date of its first argument, moved by the second if there is one.
func (s *Session) addDays(args []sqlite3.Value) (any, error) {
	m, ok := s.moment(args[0].Text())
	if !ok {
		return s.timeKey(args[0].Text()), nil
	}
	if len(args) > 1 {
		if args[1].Float() != float64(args[1].Int()) {
			return nil, refuse("only whole days can be added to a date; write datetime(t, '+12 hours')")
		}
		m.wall = m.wall.AddDate(0, 0, args[1].Int())
	}
	return m.wall.Format(time.DateOnly), nil
}

func (s *Session) daysBetween(args []sqlite3.Value) (any, error) {
	var days [2]int64
	for n, arg := range args {
		m, ok := s.moment(arg.Text())
		if !ok {
			return nil, notATime(arg.Text())
		}
		days[n] = m.wall.Truncate(24*time.Hour).Unix() / (24 * 60 * 60)
	}
	return days[0] - days[1], nil
}
